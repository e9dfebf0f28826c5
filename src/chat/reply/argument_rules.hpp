#pragma once

#include <string>

#include "chat/demands.hpp"
#include "chat/reply/syntax.hpp"

namespace waste::chat {

/// An expression for a tool's arguments in a syntax, whose markers are as its table has them.
std::string argument_rules(grammar::Rules& rules, const text::Vocabulary& vocabulary, const CallSyntax& syntax,
                           const CallableTool& tool);

}  // namespace waste::chat
