#pragma once

#include "jinja/call.hpp"

namespace waste::jinja {

/// The function that every template knows by this name, or Undefined.
Value global(Runtime& runtime, std::string_view name);

/// Python's dict().
Value dict_function(const Value& self, Call& call);

/// `space.name = value`
void set_in_namespace(const Value& space, const Value& name, Value value);

}  // namespace waste::jinja
