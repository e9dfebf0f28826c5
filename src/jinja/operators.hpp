#pragma once

#include "jinja/value.hpp"

namespace waste::jinja {

enum class Operator {
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  modulo,
  power,
  join,  ///< ~
  equal,
  unequal,
  less,
  at_most,
  greater,
  at_least,
  in,
  not_in,
};

/// A number made from a client's number is the client's.
Value operate(Runtime& runtime, Operator op, const Value& a, const Value& b);
/// Unary plus or minus.
Value with_sign(const Value& number, bool minus);
/// Python's int() of a number.
Value truncate(const Value& number);

}  // namespace waste::jinja
