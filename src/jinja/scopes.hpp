#pragma once

#include "jinja/syntax.hpp"

namespace waste::jinja {

/// Fills Block::hidden throughout. Jinja decides before running where a name lives. If the first thing that a scope
/// does with a name is to set it, outside any `if`, and no scope around it uses the name, then the caller's variable
/// of that name is out of sight there: a macro or loop that runs before the `set` finds it undefined.
void find_hidden_names(Block& body);

}  // namespace waste::jinja
