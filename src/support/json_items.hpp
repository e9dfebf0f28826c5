#pragma once
// Reading JSON that a model wrote while keeping its text, so that it tokenizes the same when it comes back as history.
// Models leave raw control characters in strings, so those are accepted.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/ordered_json.hpp"

namespace waste {

/// Escapes those that stand raw inside the strings of a JSON text.
std::string escape_control_characters(std::string_view text);

/// Nothing if `text` is not JSON.
std::optional<OrderedJson> try_parse_json(std::string_view text);

struct JsonItem {
  std::string key;          ///< empty in an array
  std::string_view type;    ///< JSON Schema's word
  std::string_view source;  ///< the value as it was written

  /// A string's content, or any other value's source.
  std::string text() const;
};

/// The items of the object, or the array, that `text` starts with, whatever follows it. Nothing if it starts with no
/// sound value of that kind.
std::optional<std::vector<JsonItem>> object_items(std::string_view text);
std::optional<std::vector<JsonItem>> array_items(std::string_view text);

}  // namespace waste
