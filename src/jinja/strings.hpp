#pragma once
// Python's operations on strings. Each byte of a result has the origin of the byte that it was made from.

#include <cstddef>
#include <optional>
#include <string_view>

#include "jinja/characters.hpp"
#include "jinja/value.hpp"

namespace waste::jinja {

enum class Ends { left = 1, right = 2, both = 3 };
enum class Casing { lower, upper, capitalized, titled };

std::size_t string_length(Runtime& runtime, const Value& string);
/// Where character number `index` starts; the size for one past the last.
std::size_t string_offset(Runtime& runtime, const Value& string, std::size_t index);
/// The byte at which `part` next starts, or npos.
std::size_t find_text(Runtime& runtime, std::string_view text, std::string_view part, std::size_t from = 0);
/// The byte at which `part` last starts, or npos.
std::size_t find_last_text(Runtime& runtime, std::string_view text, std::string_view part);

/// `characters` is None for white space.
Value strip(Runtime& runtime, const Value& string, const Value& characters, Ends ends);
/// `separator` is None for runs of white space. A negative `most` cuts everywhere.
Value split(Runtime& runtime, const Value& string, const Value& separator, Integer most, Ends from);
Value split_lines(Runtime& runtime, const Value& string, bool keep_ends);
Value replace(Runtime& runtime, TextView text, TextView old, TextView with, Integer most);
Value recase(Runtime& runtime, const Value& string, Casing casing);
/// Whether there is a cased character, and all have this case.
bool has_case(Runtime& runtime, std::string_view text, Case wanted);
Value concatenate(Runtime& runtime, const Value& left, const Value& right, Kind kind = Kind::string);
/// As Markup, with & < > " ' escaped unless it is Markup already.
Value escape_html(Runtime& runtime, const Value& string);
/// Throws for Markup, where Python would escape the operation's other strings.
void refuse_markup(const Value& string, std::string_view operation);

/// As Python's float(), for text without white space.
std::optional<double> parse_real(std::string_view text);
/// As Python's int(), for text without white space or a base's prefix.
std::optional<Integer> parse_integer(std::string_view text, int base);

}  // namespace waste::jinja
