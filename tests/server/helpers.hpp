#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "support/ordered_json.hpp"

namespace waste::test {

inline OrderedJson json(std::string text) { return parse_ordered_json(std::move(text), "the test's JSON"); }

/// A string's content, any other value's JSON, or nothing for null.
inline std::string text_in(const OrderedJson& value) {
  return value.is_string() ? value.get<std::string>() : value.is_null() ? "" : value.dump();
}

}  // namespace waste::test
