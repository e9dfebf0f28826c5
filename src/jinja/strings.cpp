#include "jinja/strings.hpp"

#include <algorithm>
#include <limits>
#include <locale>
#include <sstream>

namespace waste::jinja {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

/// Takes characters off the ends of `text` while `drop` accepts them.
template <class Drop>
TextView trimmed(Runtime& runtime, TextView text, Ends ends, const Drop& drop) {
  while (ends != Ends::right && !text.empty()) {
    runtime.step();
    const Character first = character_at(text.bytes, 0);
    if (!drop(first.code)) break;
    text = text.substr(first.bytes);
  }
  while (ends != Ends::left && !text.empty()) {
    runtime.step();
    const Character last = character_before(text.bytes, text.size());
    if (!drop(last.code)) break;
    text = text.substr(0, text.size() - last.bytes);
  }
  return text;
}

bool starts_at(Runtime& runtime, std::string_view text, std::size_t at, std::string_view part) {
  runtime.step(1 + part.size() / 64);
  return text.substr(at).starts_with(part);
}

int digit_value(char c) {
  if (c >= '0' && c <= '9') return c - '0';
  const int letter = (c | 0x20) - 'a';
  return letter >= 0 && letter < 26 ? 10 + letter : 99;
}

/// In lower case, and without the underscores that stand between two digits.
std::string plain_number(std::string_view text, int base) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const bool between =
        at > 0 && at + 1 < text.size() && digit_value(text[at - 1]) < base && digit_value(text[at + 1]) < base;
    if (c != '_' || !between) plain += c >= 'A' && c <= 'Z' ? static_cast<char>(c | 0x20) : c;
  }
  return plain;
}

/// Removes a sign, and says whether it was a minus.
bool take_sign(std::string_view& text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  return negative;
}

std::size_t take_digits(std::string_view& text) {
  const std::size_t count = std::min(text.find_first_not_of("0123456789"), text.size());
  text.remove_prefix(count);
  return count;
}

}  // namespace

std::size_t string_length(Runtime& runtime, const Value& string) {
  const std::string_view bytes = string.bytes();
  if (string.as<String>().ascii) return bytes.size();
  runtime.scan(bytes.size());
  return count_characters(bytes);
}

std::size_t string_offset(Runtime& runtime, const Value& string, std::size_t index) {
  const std::string_view bytes = string.bytes();
  if (string.as<String>().ascii) return index;
  runtime.step(index / 4);
  std::size_t at = 0;
  for (; index > 0; --index) at += character_at(bytes, at).bytes;
  return at;
}

std::size_t find_text(Runtime& runtime, std::string_view text, std::string_view part, std::size_t from) {
  if (part.empty()) return from;
  std::size_t at = text.find(part[0], from);
  while (at != nowhere && !starts_at(runtime, text, at, part)) at = text.find(part[0], at + 1);
  runtime.scan(std::min(at, text.size()) - from);
  return at;
}

std::size_t find_last_text(Runtime& runtime, std::string_view text, std::string_view part) {
  if (part.empty()) return text.size();
  std::size_t at = text.rfind(part[0]);
  while (at != nowhere && !starts_at(runtime, text, at, part)) at = text.substr(0, at).rfind(part[0]);
  runtime.scan(text.size() - (at == nowhere ? 0 : at));
  return at;
}

Value strip(Runtime& runtime, const Value& string, const Value& characters, Ends ends) {
  const bool spaces = characters.is(Kind::none);
  const std::string_view listed = spaces ? "" : characters.bytes();
  const TextView kept = trimmed(runtime, string.text(), ends, [&](char32_t code) {
    return spaces ? is_space(code) : find_text(runtime, listed, encode_character(code)) != nowhere;
  });
  return kept.size() == string.bytes().size() ? string : make_string(runtime, kept, string.kind());
}

Value split(Runtime& runtime, const Value& string, const Value& separator, Integer most, Ends from) {
  const bool spaces = separator.is(Kind::none);
  const std::string_view mark = spaces ? "" : separator.bytes();
  if (!spaces && mark.empty()) reject("the separator is empty");
  const bool forward = from == Ends::left;
  Value list = make_sequence(runtime, Kind::list);
  auto& pieces = list.as<Sequence>();
  TextView rest = string.text();
  for (;; --most) {
    if (spaces) rest = trimmed(runtime, rest, from, is_space);
    if (most == 0 || rest.empty()) break;
    std::size_t at = 0;
    if (spaces) {
      const std::size_t left = trimmed(runtime, rest, from, [](char32_t code) { return !is_space(code); }).size();
      at = forward ? rest.size() - left : left;
    } else {
      at = forward ? find_text(runtime, rest.bytes, mark) : find_last_text(runtime, rest.bytes, mark);
    }
    if (at == nowhere) break;
    const TextView before = rest.substr(0, at);
    const TextView after = rest.substr(at + mark.size());
    pieces.push(make_string(runtime, forward ? before : after, string.kind()));
    rest = forward ? after : before;
  }
  if (!spaces || !rest.empty()) pieces.push(make_string(runtime, rest, string.kind()));
  if (forward) return list;
  Value reversed = make_sequence(runtime, Kind::list);
  for (std::size_t index = pieces.size(); index-- > 0;) reversed.as<Sequence>().push(pieces.at(index));
  return reversed;
}

Value split_lines(Runtime& runtime, const Value& string, bool keep_ends) {
  Value lines = make_sequence(runtime, Kind::list);
  for (TextView rest = string.text(); !rest.empty();) {
    const TextView end = trimmed(runtime, rest, Ends::left, [](char32_t code) { return !is_line_break(code); });
    const std::size_t length = rest.size() - end.size();
    const std::size_t ending = end.empty() ? 0 : end.bytes.starts_with("\r\n") ? 2 : character_at(end.bytes, 0).bytes;
    lines.as<Sequence>().push(make_string(runtime, rest.substr(0, length + (keep_ends ? ending : 0)), string.kind()));
    rest = end.substr(ending);
  }
  return lines;
}

Value replace(Runtime& runtime, TextView text, TextView old, TextView with, Integer most) {
  StringBuilder out(runtime);
  for (; most != 0; --most) {
    const std::size_t at = find_text(runtime, text.bytes, old.bytes);
    if (at == nowhere) break;
    out.append(text.substr(0, at));
    out.append(with);
    text = text.substr(at + old.size());
    if (!old.empty()) continue;
    if (text.empty()) break;
    const std::size_t bytes = character_at(text.bytes, 0).bytes;
    out.append(text.substr(0, bytes));
    text = text.substr(bytes);
  }
  out.append(text);
  return out.finish();
}

Value recase(Runtime& runtime, const Value& string, Casing casing) {
  const TextView text = string.text();
  StringBuilder out(runtime);
  bool in_word = false;
  for (std::size_t at = 0; at < text.size();) {
    const Character character = character_at(text.bytes, at);
    const bool initial = casing == Casing::titled ? !in_word : casing == Casing::capitalized && at == 0;
    const Case wanted = casing == Casing::upper ? Case::upper : initial ? Case::title : Case::lower;
    out.append(change_case(text.bytes, at, wanted), text.origin_at(at));
    in_word = case_of(character.code) != Case::none;
    at += character.bytes;
  }
  return out.finish(string.kind());
}

bool has_case(Runtime& runtime, std::string_view text, Case wanted) {
  runtime.step(text.size());
  bool cased = false;
  for (std::size_t at = 0; at < text.size(); at += character_at(text, at).bytes) {
    const Case found = case_of(character_at(text, at).code);
    if (found != Case::none && found != wanted) return false;
    cased = cased || found == wanted;
  }
  return cased;
}

Value concatenate(Runtime& runtime, const Value& left, const Value& right, Kind kind) {
  StringBuilder out(runtime, left);
  out.append(right.text());
  return out.finish(kind);
}

Value escape_html(Runtime& runtime, const Value& string) {
  if (string.is(Kind::markup)) return string;
  StringBuilder out(runtime);
  for (TextView rest = string.text();;) {
    const std::size_t at = rest.bytes.find_first_of("&<>\"'");
    out.append(rest.substr(0, at));
    if (at == nowhere) return out.finish(Kind::markup);
    const char c = rest.bytes[at];
    out.append(c == '&'   ? "&amp;"
               : c == '<' ? "&lt;"
               : c == '>' ? "&gt;"
               : c == '"' ? "&#34;"
                          : "&#39;",
               rest.origin_at(at));
    rest = rest.substr(at + 1);
  }
}

void refuse_markup(const Value& string, std::string_view operation) {
  if (string.is(Kind::markup)) lack("'{}' on a string marked safe", operation);
}

std::optional<double> parse_real(std::string_view text) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const double sign = take_sign(text) ? -1 : 1;
  const std::string plain = plain_number(text, 10);
  if (plain == "inf" || plain == "infinity") return sign * infinity;
  if (plain == "nan") return std::numeric_limits<double>::quiet_NaN();
  std::string_view rest = plain;
  std::size_t digits = take_digits(rest);
  if (rest.starts_with('.')) digits += take_digits(rest = rest.substr(1));
  if (rest.starts_with('e')) {
    take_sign(rest = rest.substr(1));
    if (take_digits(rest) == 0) return std::nullopt;
  }
  if (digits == 0 || !rest.empty()) return std::nullopt;
  // Not strtod(), which follows the host's locale, or from_chars(), which libc++ 19 lacks for doubles.
  std::istringstream stream(plain);
  stream.imbue(std::locale::classic());
  double number = 0;
  stream >> number;
  return sign * (stream.fail() && number > 1 ? infinity : number);
}

std::optional<Integer> parse_integer(std::string_view text, int base) {
  const bool negative = take_sign(text);
  const std::string plain = plain_number(text, base);
  if (plain.empty() || !std::ranges::all_of(plain, [&](char c) { return digit_value(c) < base; })) return std::nullopt;
  Integer number = 0;
  for (const char c : plain) {
    number = number * base + digit_value(c);
    if (static_cast<double>(number) > max_integer) lack("an integer above {}", max_integer);
  }
  return negative ? -number : number;
}

}  // namespace waste::jinja
