#pragma once

#include <optional>

#include "jinja/value.hpp"

namespace waste::jinja {

/// Python's getattr() in the sandbox: a method bound to `object`, or an attribute of a loop or a namespace.
/// A method that would change a list or a dict is there, but undefined.
std::optional<Value> find_attribute(Runtime& runtime, const Value& object, const Value& name);

}  // namespace waste::jinja
