#include "grammar/string_rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "grammar/lark_rules.hpp"
#include "grammar/matcher.hpp"
#include "grammar/regex_rules.hpp"
#include "support/strings.hpp"

namespace waste::grammar {
namespace {

struct StringFormat {
  std::string_view name;
  std::size_t shortest, longest;
  /// EBNF, in which a word in capitals stands for the entry of that name. Empty: any string.
  std::string_view rule;
};

/// Each allows the usual spellings, and only values that strict validators take: no 30 February, no leap second. An
/// entry uses only those after it.
constexpr std::array<StringFormat, 23> string_formats{{
    {"date-time", 20, 35, R"(DATE "T" CLOCK)"},
    {"date", 10, 10, "DATE"},
    {"time", 9, 24, "CLOCK"},
    {"duration", 3, 63,
     R"("P" (COUNT "W" | (COUNT "Y" (COUNT "M" (COUNT "D")?)? | COUNT "M" (COUNT "D")? | COUNT "D") HOURS? | HOURS))"},
    {"email", 6, 254,
     R"([a-zA-Z0-9_%+\-]{1,24} ("." [a-zA-Z0-9_%+\-]{1,12}){0,3} "@" (LABEL "."){1,5} [a-zA-Z]{2,24})"},
    {"hostname", 1, 253, R"(LABEL ("." LABEL){0,6})"},
    {"ipv4", 7, 15, R"(OCTET ("." OCTET){3})"},
    {"ipv6", 2, 39,
     R"((GROUP (":" GROUP){7} | (GROUP (":" GROUP){0,2})? "::" (GROUP (":" GROUP){0,3})? | GROUP (":" GROUP){3,4} "::" (GROUP (":" GROUP)?)?))"},
    {"uuid", 36, 36, R"([0-9a-fA-F]{8} ("-" [0-9a-fA-F]{4}){3} "-" [0-9a-fA-F]{12})"},
    {"uri", 5, 2083,
     R"(([a-z] [a-z0-9]{0,15} "://" LABEL ("." LABEL){0,6} (":" [1-9] [0-9]{0,3})? ("/" PATH{0,300})? | ("mailto:" | "urn:" | "tel:" | "file:///") PATH{1,300}) ("?" PATH{0,250})? ("#" PATH{0,50})?)"},
    {"password", 0, unbounded, ""},
    {"binary", 0, unbounded, ""},
    {"path", 0, unbounded, ""},
    {"file-path", 0, unbounded, ""},
    {"directory-path", 0, unbounded, ""},
    {"DATE", 0, 0,
     R"(([1-9] [0-9]{3} "-" (("0" [1-9] | "1" [0-2]) "-" ("0" [1-9] | "1" [0-9] | "2" [0-8]) | ("0" [13-9] | "1" [0-2]) "-" ("29" | "30") | ("0" [13578] | "1" [02]) "-31") | ([1-9] [0-9] ("0" [48] | [2468] [048] | [13579] [26]) | ([2468] [048] | [13579] [26]) "00") "-02-29"))"},
    {"CLOCK", 0, 0,
     R"((([01] [0-9] | "2" [0-3]) ":" [0-5] [0-9] ":" [0-5] [0-9] ("." [0-9]{1,9})? ("Z" | [+\-] ([01] [0-9] | "2" [0-3]) ":" [0-5] [0-9])))"},
    {"HOURS", 0, 0, R"(("T" (COUNT "H" (COUNT "M" (COUNT "S")?)? | COUNT "M" (COUNT "S")? | COUNT "S")))"},
    {"COUNT", 0, 0, "([0-9]{1,9})"},
    {"LABEL", 0, 0, R"(([a-zA-Z0-9] ([a-zA-Z0-9\-]{0,28} [a-zA-Z0-9])?))"},
    {"OCTET", 0, 0, R"(("25" [0-5] | "2" [0-4] [0-9] | "1" [0-9] [0-9] | [1-9]? [0-9]))"},
    {"GROUP", 0, 0, "([0-9a-fA-F]{1,4})"},
    {"PATH", 0, 0, R"(([a-zA-Z0-9._~!$&'()*+,;=:@/\-] | "%" [0-9a-fA-F]{2}))"},
}};

const StringFormat* format_named(std::string_view name) {
  const auto found = std::ranges::find(string_formats, name, &StringFormat::name);
  return found != string_formats.end() && found->longest > 0 ? &*found : nullptr;
}

std::string format_rule(Rules& rules, std::string_view name) {
  std::string rule(format_named(name)->rule);
  for (const StringFormat& part : string_formats) {
    if (part.longest == 0) rule = replace_all(rule, part.name, part.rule);
  }
  return rules.add(rule);
}

/// The length of the escape, the class or the single byte that `regex` starts with.
std::size_t atom_length(std::string_view regex) {
  if (regex[0] != '[') return std::min<std::size_t>(regex[0] == '\\' ? 2 : 1, regex.size());
  std::size_t at = 1;
  while (at < regex.size() && regex[at] != ']') at += regex[at] == '\\' ? 2 : 1;
  return std::min(at + 1, regex.size());
}

std::string pattern_rule(const Speller& speller, std::string_view pattern, const std::string& any_text) {
  return regex_rule(speller, pattern, all_but({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}), any_text);
}

/// Moves lengths into a pattern that is one repeated class, such as ^[a-z]+$.
bool fold_lengths(Shape& string) {
  const std::string& pattern = string.pattern;
  if (pattern.size() < 4 || pattern[0] != '^' || !(pattern.ends_with("+$") || pattern.ends_with("*$"))) return false;
  const std::string atom = pattern.substr(1, pattern.size() - 3);
  if (atom_length(atom) != atom.size()) return false;
  string.least = std::max<std::size_t>(string.least, pattern.ends_with("+$") ? 1 : 0);
  if (string.least > string.most) return true;
  string.pattern =
      fmt::format("^{}{{{},{}}}$", atom, string.least, string.most == unbounded ? "" : std::to_string(string.most));
  return true;
}

/// Whole characters, with no half of a surrogate pair, so that a length is what a validator counts.
constexpr const char* plain_character = R"([ !#-\[\]-\uD7FF\uE000-\U0010FFFF])";

std::string escape_rule(Rules& rules) {
  const std::string hex = "[0-9a-fA-F]";
  return rules.add(fmt::format(
      R"(["\\/bfnrt] | "u" ([0-9a-cA-CefEF] {0} | [dD] [0-7] | [dD] [89abAB] {0} {0} "\\u" [dD] [c-fC-F]) {0} {0})",
      hex));
}

std::string character_rule(Rules& rules) {
  return rules.add(fmt::format(R"({} | "\\" {})", plain_character, escape_rule(rules)));
}

/// Any characters and the closing quote. As one recursive rule, most tokens are judged without leaving it.
std::string rest_of_string(Rules& rules) {
  return rules.add_recursive(fmt::format(R"("\"" | {} SELF | "\\" {} SELF)", plain_character, escape_rule(rules)));
}

void require_compilable(Rules& rules, const std::string& root) {
  const std::string objection = objection_to(rules.finish(root, "the string"));
  if (!objection.empty()) throw std::runtime_error(objection);
}

Complaint pattern_complaint(const std::string& pattern) try {
  Rules alone;
  require_compilable(alone, pattern_rule({alone, Spelling::json_string}, pattern, ""));
  return {};
} catch (const std::runtime_error& error) {
  return {"pattern", fmt::format("cannot be enforced: {}", error.what())};
}

Complaint lark_complaint(const Shape& string) try {
  if (!string.pattern.empty() || string.least > 0 || string.most != unbounded) {
    return {"format", "cannot be enforced together with a pattern or a length; put those in the grammar"};
  }
  Rules alone;
  require_compilable(alone, lark_rule(alone, string.lark, Spelling::json_string));
  return {};
} catch (const std::runtime_error& error) {
  return {"format", fmt::format("has a Lark grammar that cannot be enforced: {}", trim(error.what()))};
}

}  // namespace

Complaint prepare_string(Shape& string) {
  if (string.format == "lark") return lark_complaint(string);
  if (!string.format.empty()) {
    const StringFormat* format = format_named(string.format);
    if (!string.pattern.empty() && format != nullptr && !format->rule.empty()) {
      return {"pattern", "cannot be enforced together with \"format\"; keep one of them"};
    }
    if (format == nullptr) return {"format", fmt::format("names \"{}\", which cannot be enforced", string.format)};
    if (format->rule.empty()) {
      string.format.clear();
    } else if (string.least > format->shortest || string.most < format->longest) {
      return {"format", fmt::format("cannot be enforced with a \"minLength\" above {} or a \"maxLength\" below {}",
                                    format->shortest, format->longest)};
    }
  }
  if (string.pattern.empty()) return {};
  if ((string.least > 0 || string.most != unbounded) && !fold_lengths(string)) {
    return {"pattern",
            "cannot be enforced together with \"minLength\" or \"maxLength\"; put the length in the pattern"};
  }
  return pattern_complaint(string.pattern);
}

bool have_format(const std::vector<const OrderedJson*>& values, std::string_view format) {
  const StringFormat* known = format_named(format);
  if (known == nullptr || known->rule.empty()) return true;
  std::string strings;
  for (const OrderedJson* value : values) strings += value->is_string() ? write_json(*value) : "";
  Rules rules;
  const std::string one = sequence({literal("\""), format_rule(rules, format), literal("\"")});
  return can_begin(rules.finish(repeated(one, 0, unbounded), "format"), strings);
}

std::string json_string_rule(Rules& rules, const Shape& string) {
  const std::string quote = literal("\"");
  if (!string.lark.empty()) return sequence({quote, lark_rule(rules, string.lark, Spelling::json_string), quote});
  if (!string.format.empty()) return sequence({quote, format_rule(rules, string.format), quote});
  if (!string.pattern.empty()) {
    const std::string any_text = repeated(character_rule(rules), 0, unbounded);
    return sequence({quote, pattern_rule({rules, Spelling::json_string}, string.pattern, any_text), quote});
  }
  if (string.most == unbounded) {
    return rules.add(
        sequence({quote, string.least == 0 ? "" : repeated(character_rule(rules), string.least, string.least),
                  rest_of_string(rules)}));
  }
  return rules.add(sequence({quote, repeated(character_rule(rules), string.least, string.most), quote}));
}

std::string raw_string_rule(Rules& rules, const Shape& string, const std::string& end) {
  if (!string.lark.empty()) return lark_rule(rules, string.lark, Spelling::raw);
  if (!string.format.empty()) return format_rule(rules, string.format);
  const std::string any_text = rules.text_without({std::string(1, mark_begins), end[0] == mark_begins ? "" : end});
  // Counted or matched characters cannot watch for a whole marker, so they avoid its first.
  const Speller speller(rules, Spelling::raw, end[0] > ' ' && end[0] < 0x7F ? end[0] : mark_begins);
  if (!string.pattern.empty()) return pattern_rule(speller, string.pattern, any_text);
  const std::string character = speller.one_character({{'\t', '\n'}, {'\r', '\r'}, {' ', 0x10FFFF}});
  if (string.most == unbounded) return sequence({repeated(character, string.least, string.least), any_text});
  return repeated(character, string.least, string.most);
}

std::string other_name_rule(Rules& rules, const std::vector<Property>& names) {
  // It shares a beginning with some names, and then ends, or has a plain character that none of them has there.
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_ $@.";
  std::map<std::string, std::string> taken{{"", ""}};  // after each beginning; the quote for a whole name
  for (const Property& property : names) {
    const std::string name = fmt::format("{}\"", property.name);
    for (std::size_t length = 0; length <= name.find_first_not_of(plain); ++length) {
      taken[name.substr(0, length)] += name[length];
    }
  }
  std::vector<std::string> choices;
  for (const auto& [beginning, next] : taken) {
    std::string free(plain);
    std::erase_if(free, [&used = next](char c) { return used.find(c) != std::string::npos; });
    if (!free.empty())
      choices.push_back(sequence({literal(beginning), rules.add(fmt::format("[{}] {}", free, rest_of_string(rules)))}));
    if (next.find('"') == std::string::npos) choices.push_back(literal(fmt::format("{}\"", beginning)));
  }
  return rules.add(sequence({literal("\""), one_of(choices)}));
}

}  // namespace waste::grammar
