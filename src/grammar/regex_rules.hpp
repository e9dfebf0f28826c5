#pragma once
// Regular expressions are read here, since xgrammar's readers let half a surrogate pair through a negated class, know
// nothing of JSON's escapes, and misread some classes, such as [\^a].

#include <string>
#include <string_view>

#include "grammar/speller.hpp"

namespace waste::grammar {

/// The texts that hold a match of an ECMA-262 expression, in which a dot is one of `dot`. `around` may stand on each
/// side that has no anchor. Throws std::runtime_error, with the reason, for one that is broken or is not regular.
std::string regex_rule(const Speller& speller, std::string_view regex, const Characters& dot,
                       const std::string& around = {});

}  // namespace waste::grammar
