#pragma once
// Python's str(), repr() and json.dumps().

#include <optional>

#include "jinja/value.hpp"

namespace waste::jinja {

void write_text(Runtime& runtime, const Value& value, StringBuilder& out);
/// A string stays as it is, Markup too.
Value to_string(Runtime& runtime, const Value& value);
Value to_repr(Runtime& runtime, const Value& value);

struct JsonStyle {
  bool ascii = false;
  bool sorted = false;
  std::optional<Value> indent;  ///< strings, all three
  Value comma;
  Value colon;
};
Value to_json(Runtime& runtime, const Value& value, const JsonStyle& style);

}  // namespace waste::jinja
