#pragma once

#include <string>

#include "grammar/speller.hpp"

namespace waste::grammar {

/// The texts of a Lark grammar, as the inside of a JSON string or as they are, in which case they hold no mark. Throws
/// std::runtime_error, with the reason, for a grammar that is broken or that depends on more than its characters.
std::string lark_rule(Rules& rules, const std::string& lark, Spelling spelling);

}  // namespace waste::grammar
