#pragma once
// Reading JSON that a model wrote while keeping its text, so that it tokenizes the same when it comes back as history.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chat/json_value.hpp"

namespace waste::chat {

/// Escapes those that stand raw inside the strings of a JSON text.
std::string escape_control_characters(std::string_view text);

/// Nothing if `text` is not JSON. Raw control characters in strings are accepted.
std::optional<JsonValue> try_parse_json(std::string_view text);

struct SourceItem {
  std::string key;  ///< empty in an array
  JsonValue value;
  std::string_view source;  ///< the value as it was written
};

/// The items of the object or array that `text` starts with, whatever follows it. Nothing if it starts with no sound
/// value of that kind.
std::optional<std::vector<SourceItem>> split_json(std::string_view text, JsonValue::Kind kind);

}  // namespace waste::chat
