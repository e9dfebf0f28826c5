#pragma once

#include <span>

#include "jinja/syntax.hpp"

namespace waste::jinja {

/// `context` has a value for each of the program's names.
Text evaluate(const Program& program, std::span<const Value> context, Runtime& runtime);

}  // namespace waste::jinja
