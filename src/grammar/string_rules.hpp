#pragma once

#include <string>

#include "grammar/number_rules.hpp"

namespace waste::grammar {

/// Leaves a string with at most one of a pattern, a format and lengths, or says why it cannot.
Complaint prepare_string(Shape& string);

/// A prepared string as JSON, with its quotes.
std::string json_string_rule(Rules& rules, const Shape& string);
/// The same unescaped, for a place that the marker `end` closes.
std::string raw_string_rule(Rules& rules, const Shape& string, const std::string& end);
/// A JSON string that is none of `names`, however it is spelt.
std::string other_name_rule(Rules& rules, const std::vector<Property>& names);

}  // namespace waste::grammar
