#pragma once
// Python's three little languages of formats.

#include <ctime>

#include "jinja/call.hpp"

namespace waste::jinja {

/// `pattern % arguments`
Value format_with_percent(Runtime& runtime, const Value& pattern, const Value& arguments);
/// `pattern.format(...)`
Value format_with_braces(const Value& pattern, Call& call);
/// strftime(), in English whatever the host's locale.
Value format_time(Runtime& runtime, const Value& pattern, const std::tm& time);

}  // namespace waste::jinja
