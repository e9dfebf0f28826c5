#pragma once
// Reading a conversation that validate() has passed.

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "support/ordered_json.hpp"
#include "waste/conversation.hpp"

namespace waste::chat {

enum class Role { system, user, assistant, tool };

std::string_view role_name(Role role);
/// Also knows "developer", as system.
std::optional<Role> parse_role(std::string_view name);
/// Some formats write a speaker's name where the role would stand, so a tool called "system" would speak as the system.
inline bool names_a_role(std::string_view name) { return parse_role(name) || name == "tool_declare"; }
inline Role role_of(const Message& message) { return parse_role(message.role).value_or(Role::user); }

/// The same conversation with one way to say each thing. A message's content is all in its parts, and one with tools
/// has no content. What `schema`, `required_tool` and `reply_start` imply is set. A system message of nothing is gone.
Conversation normalised(Conversation conversation);

// These are for normalised messages.

Message text_message(Role role, std::string text);
/// The parts' text, joined.
std::string text_of(const Message& message);
/// Whether tools are declared, at the start or later.
bool has_tools(const Conversation& conversation);

/// In OpenAI's shape, which is the one that models are trained on.
OrderedJson declaration(const Tool& tool);
std::string write_tools(std::span<const Tool> tools, JsonStyle style);

}  // namespace waste::chat
