#include "checkpoint/hub_name.hpp"

#include "checkpoint/http.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"

namespace waste::checkpoint {

bool is_hub_word(std::string_view text) {
  constexpr std::size_t longest = 96;
  return text.size() <= longest && is_bare_name(text) && escape_segment(std::string(text)) == text;
}

Origin parse_hub_name(const std::string& name) {
  const auto at = name.find('@');
  Origin origin{.name = name.substr(0, at), .revision = at == std::string::npos ? "main" : name.substr(at + 1)};
  const std::string_view model = std::string_view(origin.name).substr(hub_scheme.size());
  const auto slash = model.find('/');
  if (slash == std::string_view::npos || !is_hub_word(model.substr(0, slash)) ||
      !is_hub_word(model.substr(slash + 1)) || !is_bare_name(escape_segment(origin.revision))) {
    fail(ErrorCode::invalid_argument, "{} is not of the form hf:OWNER/NAME or hf:OWNER/NAME@REVISION", name);
  }
  return origin;
}

}  // namespace waste::checkpoint
