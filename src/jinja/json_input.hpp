#pragma once

#include "jinja/template.hpp"
#include "jinja/value.hpp"

namespace waste::jinja {

/// Bytes that are not UTF-8 become U+FFFD. A binary value holds the digits of an integer beyond 64 bits.
Value from_json(Runtime& runtime, const Variable& variable);

}  // namespace waste::jinja
