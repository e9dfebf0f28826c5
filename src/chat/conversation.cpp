#include "chat/conversation.hpp"

#include <algorithm>
#include <array>

#include "image/image.hpp"

namespace waste::chat {

std::string_view role_name(Role role) {
  constexpr std::array names{"system", "user", "assistant", "tool"};
  return names[static_cast<std::size_t>(role)];
}

std::optional<Role> parse_role(std::string_view name) {
  for (const Role role : {Role::system, Role::user, Role::assistant, Role::tool}) {
    if (name == role_name(role)) return role;
  }
  return name == "developer" ? std::optional(Role::system) : std::nullopt;
}

Attachment attach(Image file) {
  const auto size = vision::probe_image(file.name, file.bytes);
  return {std::move(file), size.width, size.height};
}

std::string Turn::text() const {
  std::string joined;
  for (const Part& part : parts) joined += part.text;
  return joined;
}

bool Conversation::has_tools() const {
  return !tools.items().empty() ||
         std::ranges::any_of(turns, [](const Turn& turn) { return !turn.tools.items().empty(); });
}

}  // namespace waste::chat
