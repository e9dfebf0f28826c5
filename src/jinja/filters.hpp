#pragma once

#include "jinja/call.hpp"

namespace waste::jinja {

/// What follows `|`. Null if there is none of that name.
Builtin find_filter(std::string_view name);

/// Those of find_filter() that work on the items of a list.
Builtin find_list_filter(std::string_view name);

}  // namespace waste::jinja
