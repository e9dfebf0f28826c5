#pragma once

#include <string_view>

#include "jinja/syntax.hpp"

namespace waste::jinja {

/// If it throws, `line` says where.
Program parse(std::string_view source, int& line);

}  // namespace waste::jinja
