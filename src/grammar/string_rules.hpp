#pragma once

#include <string>

#include "grammar/number_rules.hpp"

namespace waste::grammar {

/// Leaves a string with at most one of a pattern, a format and lengths, or says why it cannot.
Complaint prepare_string(Shape& string);

/// Whether each string among `values` could be written in the format. True of one that says nothing, or is unknown.
bool have_format(const std::vector<const OrderedJson*>& values, std::string_view format);

/// A prepared string as JSON, with its quotes.
std::string json_string_rule(Rules& rules, const Shape& string);
/// The same unescaped, for a place that the marker `end` closes.
std::string raw_string_rule(Rules& rules, const Shape& string, const std::string& end);
/// A JSON string that is none of `names`, however it is spelt.
std::string other_name_rule(Rules& rules, const std::vector<Property>& names);

}  // namespace waste::grammar
