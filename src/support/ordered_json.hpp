#pragma once
// JSON from clients and models, which reaches prompts as Python would write it.

#include <cstddef>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace waste {

/// Keeps the order of keys, and so searches for each one: look up only a few in an object that others supply.
using OrderedJson = nlohmann::ordered_json;

/// More are refused, which bounds the memory that a text can claim beyond its own size.
inline constexpr std::size_t max_json_values = 50'000;

/// Throws ErrorCode::invalid_argument, naming `source`. A lone surrogate becomes U+FFFD. An integer beyond 64 bits
/// becomes a binary value that holds its digits, which write_json() writes back.
OrderedJson parse_ordered_json(std::string text, std::string_view source);

/// Escapes each half of a surrogate pair that lacks the other as U+FFFD. The length stays.
void replace_lone_surrogates(std::string& json);

/// Null if there is none, or if `object` is not one.
const OrderedJson& member(const OrderedJson& object, std::string_view key);

enum class JsonStyle {
  compact,   ///< {"b":1,"a":2}
  sorted,    ///< {"a":2,"b":1}
  spaced,    ///< {"b": 1, "a": 2}
  indented,  ///< by four spaces
};

/// As Python's json.dumps() with ensure_ascii off; dump() lacks two of the styles, and spells some numbers otherwise.
/// Always UTF-8: invalid bytes in strings become U+FFFD.
std::string write_json(const OrderedJson& value, JsonStyle style = JsonStyle::compact);

}  // namespace waste
