#include "chat/messages.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <nlohmann/json.hpp>
#include <utility>

namespace waste::chat {
namespace {

void gather_parts(Message& message) {
  std::vector<Part> parts;
  for (Image& image : std::exchange(message.images, {})) parts.push_back({.image = std::move(image)});
  if (!message.text.empty()) parts.push_back({std::exchange(message.text, {})});
  std::ranges::move(message.parts, std::back_inserter(parts));
  message.parts = std::move(parts);
}

}  // namespace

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

Conversation normalised(Conversation conversation) {
  for (Message& message : std::exchange(conversation.messages, {})) {
    gather_parts(message);
    if (!message.tools.empty()) {
      conversation.messages.push_back({.role = "system", .tools = std::exchange(message.tools, {})});
      std::erase_if(message.parts, [](const Part& part) { return part.text.empty() && !part.image; });
    }
    if (role_of(message) != Role::system || !message.parts.empty()) conversation.messages.push_back(std::move(message));
  }
  if (!conversation.required_tool.empty()) {
    conversation.tool_choice = ToolChoice::required;
    conversation.messages.push_back(text_message(
        Role::system,
        fmt::format("You must call the tool `{}` in your next message, and no other.", conversation.required_tool)));
  }
  if (!conversation.schema.empty()) conversation.response_format = ResponseFormat::json_schema;
  if (!conversation.reply_start.empty()) conversation.thinking = false;
  return conversation;
}

Message text_message(Role role, std::string text) {
  return {.role = std::string(role_name(role)), .parts = {{std::move(text)}}};
}

std::string text_of(const Message& message) {
  std::string joined;
  for (const Part& part : message.parts) joined += part.text;
  return joined;
}

bool has_tools(const Conversation& conversation) {
  return !conversation.tools.empty() ||
         std::ranges::any_of(conversation.messages, [](const Message& message) { return !message.tools.empty(); });
}

OrderedJson declaration(const Tool& tool) {
  if (!tool.json.empty()) return parse_ordered_json(tool.json, "a tool");
  OrderedJson function{{"name", tool.name}};
  if (!tool.description.empty()) function["description"] = tool.description;
  if (!tool.parameters.empty()) function["parameters"] = parse_ordered_json(tool.parameters, "a tool's parameters");
  return {{"type", "function"}, {"function", std::move(function)}};
}

std::string write_tools(std::span<const Tool> tools, JsonStyle style) {
  OrderedJson all = OrderedJson::array();
  for (const Tool& tool : tools) all.push_back(declaration(tool));
  return write_json(all, style);
}

}  // namespace waste::chat
