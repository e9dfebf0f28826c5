#pragma once

#include "jinja/call.hpp"

namespace waste::jinja {

/// What follows `is`. Null if there is none of that name.
Builtin find_test(std::string_view name);

}  // namespace waste::jinja
