#pragma once
// A conversation, apart from any model's format and any server's protocol.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chat/json_value.hpp"
#include "waste/tokenizer.hpp"

namespace waste::chat {

enum class Role { system, user, assistant, tool };

std::string_view role_name(Role role);
/// Also knows "developer", as system.
std::optional<Role> parse_role(std::string_view name);

struct Attachment {
  Image file;
  std::size_t width = 0;
  std::size_t height = 0;
};

/// Reads the image's size. Throws, naming it, if it is not an image that can be used.
Attachment attach(Image file);

/// Text, or an image.
struct Part {
  std::string text;
  std::optional<std::size_t> image;  ///< an index into Conversation::images
};

using waste::ResponseFormat;
using waste::ToolCall;
using waste::ToolChoice;

struct Turn {
  Role role = Role::user;
  std::vector<Part> parts;
  std::string name;             ///< the speaker's or, in a result, the tool's
  std::string reasoning;        ///< assistant
  std::vector<ToolCall> calls;  ///< assistant
  std::string call_id;          ///< tool: the call that this answers
  JsonValue tools;              ///< system: tools declared from here on, in place of the parts

  /// The parts' text, joined.
  std::string text() const;
};

inline Turn text_turn(Role role, std::string text) { return {.role = role, .parts = {{.text = std::move(text)}}}; }

struct Conversation {
  std::vector<Turn> turns;
  /// Those that no part refers to go where the text spells K3's image placeholder, in order.
  std::vector<Attachment> images;

  JsonValue tools;  ///< an array in OpenAI's shape, or null
  ToolChoice tool_choice = ToolChoice::automatic;
  ResponseFormat response_format = ResponseFormat::text;
  JsonValue schema;  ///< for ResponseFormat::json_schema

  bool thinking = false;  ///< ignored by formats that have none
  std::string effort;     ///< K3: low, high or max; empty says nothing of it
  bool wants_reply = true;
  std::string reply_start;  ///< words put in the assistant's mouth, with thinking off

  /// Whether tools are declared, at the start or later.
  bool has_tools() const;
};

}  // namespace waste::chat
