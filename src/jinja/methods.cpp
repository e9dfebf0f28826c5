#include "jinja/methods.hpp"

#include "jinja/access.hpp"
#include "jinja/call.hpp"
#include "jinja/characters.hpp"
#include "jinja/comparison.hpp"
#include "jinja/formatting.hpp"
#include "jinja/iteration.hpp"
#include "jinja/strings.hpp"

namespace waste::jinja {
namespace {

template <Ends ends>
Value strip_method(const Value& self, Call& call) {
  return strip(call.runtime, self, call.bind({""})[0].value_or(Value::none()), ends);
}

template <Ends from>
Value split_method(const Value& self, Call& call) {
  const auto [separator, most] = call.bind({"sep", "maxsplit"});
  return split(call.runtime, self, separator.value_or(Value::none()), most ? most->whole() : -1, from);
}

template <Ends from>
Value partition_method(const Value& self, Call& call) {
  refuse_markup(self, call.name);
  const Value separator = call.only();
  if (separator.bytes().empty()) reject("the separator is empty");
  const TextView text = self.text();
  std::size_t at = from == Ends::left ? find_text(call.runtime, text.bytes, separator.bytes())
                                      : find_last_text(call.runtime, text.bytes, separator.bytes());
  const std::size_t length = at == std::string_view::npos ? 0 : separator.bytes().size();
  if (length == 0) at = from == Ends::left ? text.size() : 0;
  return make_sequence(
      call.runtime, Kind::tuple,
      {make_string(call.runtime, text.substr(0, at)), make_string(call.runtime, text.substr(at, length)),
       make_string(call.runtime, text.substr(at + length))});
}

template <Casing casing>
Value case_method(const Value& self, Call& call) {
  call.bind_nothing();
  return recase(call.runtime, self, casing);
}

/// The arguments (sought, start, end) of a search in a string.
struct Search {
  Search(const Value& self, const Call& call) : text(self) {
    const auto [first, start, end] = call.bind({"", "", ""}, 1);
    sought = *first;
    if (!start) return;
    const Integer size = string_length(call.runtime, self);
    const auto bound = [&](const Value& at) { return std::max<Integer>(0, at.whole() + (at.whole() < 0 ? size : 0)); };
    skipped = is_given(start) ? bound(*start) : 0;
    possible = skipped <= (is_given(end) ? std::min(bound(*end), size) : size);
    text = get_slice(call.runtime, self, *start, end.value_or(Value::none()), Value::none());
  }
  Value text;
  Value sought;
  Integer skipped = 0;
  bool possible = true;  ///< not even the empty string is found between bounds that cross
};

bool has_at_end(Runtime& runtime, std::string_view text, std::string_view part, Ends end) {
  runtime.scan(part.size());
  return end == Ends::left ? text.starts_with(part) : text.ends_with(part);
}

template <Ends end>
Value has_end_method(const Value& self, Call& call) {
  const Search search(self, call);
  Cursor choices(call.runtime, search.sought.is(Kind::tuple)
                                   ? search.sought
                                   : make_sequence(call.runtime, Kind::tuple, {search.sought}));
  while (const auto choice = choices.next()) {
    if (has_at_end(call.runtime, search.text.bytes(), choice->bytes(), end) && search.possible)
      return Value::boolean(true);
  }
  return Value::boolean(false);
}

template <Ends end>
Value remove_end_method(const Value& self, Call& call) {
  const Value part = call.only();
  if (!has_at_end(call.runtime, self.bytes(), part.bytes(), end)) return self;
  const std::size_t cut = part.bytes().size();
  return make_string(call.runtime, self.text().substr(end == Ends::left ? cut : 0, self.bytes().size() - cut),
                     self.kind());
}

template <Ends from, bool required>
Value find_method(const Value& self, Call& call) {
  const Search search(self, call);
  const std::string_view text = search.text.bytes();
  const std::size_t at = from == Ends::left ? find_text(call.runtime, text, search.sought.bytes())
                                            : find_last_text(call.runtime, text, search.sought.bytes());
  if (at == std::string_view::npos || !search.possible) {
    if (required) reject("'{}' does not find the text", call.name);
    return Value::integer(-1);
  }
  call.runtime.scan(at);
  return Value::integer(search.skipped + count_characters(text.substr(0, at)));
}

Value count_text_method(const Value& self, Call& call) {
  const Search search(self, call);
  const std::string_view part = search.sought.bytes();
  if (part.empty()) return Value::integer(search.possible ? string_length(call.runtime, search.text) + 1 : 0);
  Integer count = 0;
  for (std::size_t at = 0; (at = find_text(call.runtime, search.text.bytes(), part, at)) != std::string_view::npos;) {
    at += part.size();
    ++count;
  }
  return Value::integer(count);
}

Value replace_method(const Value& self, Call& call) {
  refuse_markup(self, call.name);
  const auto [old, with, most] = call.bind({"", "", ""}, 2);
  return replace(call.runtime, self.text(), old->text(), with->text(), most ? most->whole() : -1);
}

Value join_method(const Value& self, Call& call) {
  refuse_markup(self, call.name);
  StringBuilder out(call.runtime);
  Cursor cursor(call.runtime, call.only());
  for (bool first = true; const auto item = cursor.next(); first = false) {
    if (!first) out.append(self.text());
    out.append(item->text());
  }
  return out.finish();
}

Value split_lines_method(const Value& self, Call& call) {
  const auto [keep] = call.bind({"keepends"});
  return split_lines(call.runtime, self, keep && keep->whole() != 0);
}

template <bool (*belongs)(char32_t)>
Value class_method(const Value& self, Call& call) {
  call.bind_nothing();
  const std::string_view text = self.bytes();
  for (std::size_t at = 0; at < text.size(); at += character_at(text, at).bytes) {
    call.runtime.step();
    if (!belongs(character_at(text, at).code)) return Value::boolean(false);
  }
  return Value::boolean(!text.empty());
}

template <Case wanted>
Value has_case_method(const Value& self, Call& call) {
  call.bind_nothing();
  return Value::boolean(has_case(call.runtime, self.bytes(), wanted));
}

constexpr NamedBuiltin string_methods[] = {
    {"capitalize", case_method<Casing::capitalized>},
    {"count", count_text_method},
    {"endswith", has_end_method<Ends::right>},
    {"find", find_method<Ends::left, false>},
    {"format", format_with_braces},
    {"index", find_method<Ends::left, true>},
    {"isalnum", class_method<is_alphanumeric>},
    {"isalpha", class_method<is_letter>},
    {"isdecimal", class_method<is_decimal>},
    {"isdigit", class_method<is_digit>},
    {"islower", has_case_method<Case::lower>},
    {"isspace", class_method<is_space>},
    {"isupper", has_case_method<Case::upper>},
    {"join", join_method},
    {"lower", case_method<Casing::lower>},
    {"lstrip", strip_method<Ends::left>},
    {"partition", partition_method<Ends::left>},
    {"removeprefix", remove_end_method<Ends::left>},
    {"removesuffix", remove_end_method<Ends::right>},
    {"replace", replace_method},
    {"rfind", find_method<Ends::right, false>},
    {"rindex", find_method<Ends::right, true>},
    {"rpartition", partition_method<Ends::right>},
    {"rsplit", split_method<Ends::right>},
    {"rstrip", strip_method<Ends::right>},
    {"split", split_method<Ends::left>},
    {"splitlines", split_lines_method},
    {"startswith", has_end_method<Ends::left>},
    {"strip", strip_method<Ends::both>},
    {"title", case_method<Casing::titled>},
    {"upper", case_method<Casing::upper>},
};

Value copy_method(const Value& self, Call& call) {
  call.bind_nothing();
  return self;
}

Value count_items_method(const Value& self, Call& call) {
  const Value sought = call.only();
  Integer count = 0;
  Cursor cursor(call.runtime, self);
  while (const auto item = cursor.next()) count += equal(call.runtime, *item, sought) ? 1 : 0;
  return Value::integer(count);
}

Value index_method(const Value& self, Call& call) {
  if (call.positional.size() > 1) lack("a list's 'index' with bounds");
  const Value sought = call.only();
  Cursor cursor(call.runtime, self);
  for (Integer index = 0; const auto item = cursor.next(); ++index) {
    if (equal(call.runtime, *item, sought)) return Value::integer(index);
  }
  reject("'index' does not find the item");
}

constexpr NamedBuiltin sequence_methods[] = {{"count", count_items_method}, {"index", index_method}};

Value get_method(const Value& self, Call& call) {
  const auto [key, otherwise] = call.bind({"", ""}, 1);
  const Value* found = self.as<Dict>().find(*key);
  return found != nullptr ? *found : otherwise.value_or(Value::none());
}

template <Kind kind>
Value view_method(const Value& self, Call& call) {
  call.bind_nothing();
  return view_of(call.runtime, self, kind);
}

constexpr NamedBuiltin dict_methods[] = {{"copy", copy_method},
                                         {"get", get_method},
                                         {"items", view_method<Kind::items>},
                                         {"keys", view_method<Kind::keys>},
                                         {"values", view_method<Kind::values>}};

Value cycle_method(const Value& self, Call& call) {
  if (call.positional.empty() || !call.named.empty()) reject("'cycle' takes the items to cycle through");
  return call.positional[self.as<Loop>().index % call.positional.size()];
}

Value changed_method(const Value& self, Call& call) {
  Value& memory = self.as<Loop>().last_changed;
  if (memory.is(Kind::undefined)) memory = Value(Kind::space, call.runtime.make_lasting<Dict>());
  const Value now = make_sequence(call.runtime, Kind::tuple, call.positional);
  const Value* before = memory.as<Dict>().find(Value::none());
  const bool changed = before == nullptr || !equal(call.runtime, *before, now);
  memory.as<Dict>().set(Value::none(), now);
  return Value::boolean(changed);
}

std::optional<Value> loop_attribute(Runtime& runtime, const Value& self, std::string_view name) {
  auto& loop = self.as<Loop>();
  if (name == "index0") return Value::integer(loop.index);
  if (name == "index") return Value::integer(loop.index + 1);
  if (name == "first") return Value::boolean(loop.index == 0);
  if (name == "last") return Value::boolean(!loop.reaches(loop.index + 1));
  if (name == "previtem" && loop.index > 0) return loop.item(loop.index - 1);
  if (name == "nextitem" && loop.reaches(loop.index + 1)) return loop.item(loop.index + 1);
  if (name == "length") return Value::integer(length_of(runtime, self));
  if (name == "revindex") return Value::integer(length_of(runtime, self) - loop.index);
  if (name == "revindex0") return Value::integer(length_of(runtime, self) - loop.index - 1);
  if (name == "depth0") return Value::integer(loop.depth);
  if (name == "depth") return Value::integer(loop.depth + 1);
  if (name == "cycle") return make_function(runtime, name, cycle_method, self);
  if (name == "changed") return make_function(runtime, name, changed_method, self);
  return std::nullopt;
}

}  // namespace

std::optional<Value> find_attribute(Runtime& runtime, const Value& object, const Value& name) {
  const std::string_view word = name.bytes();
  if (object.is(Kind::loop)) return loop_attribute(runtime, object, std::string(word.substr(0, 16)));
  if (object.is(Kind::space)) {
    const Value* found = object.as<Dict>().find(name);
    return found != nullptr ? std::optional(*found) : std::nullopt;
  }
  Builtin method = nullptr;
  // Python's other names must not look undefined, or like keys.
  std::string_view changing;
  std::string_view other_methods;
  std::string_view other_attributes;
  if (object.is(Kind::dict)) {
    method = find_builtin(dict_methods, word);
    changing = " clear pop popitem setdefault update ";
    other_methods = " fromkeys ";
  } else if (object.is_string()) {
    method = find_builtin(string_methods, word);
    other_methods =
        " casefold center encode expandtabs format_map isascii isidentifier isnumeric isprintable istitle ljust "
        "maketrans rjust swapcase translate zfill ";
    if (object.is(Kind::markup)) other_attributes = " escape striptags unescape ";
  } else if (object.is_indexed()) {
    method = object.is(Kind::list) && word == "copy" ? copy_method : find_builtin(sequence_methods, word);
    if (object.is(Kind::list)) changing = " append clear extend insert pop remove reverse sort ";
    if (object.is(Kind::range)) other_attributes = " start step stop ";
  } else if (object.is_number()) {
    other_attributes =
        " as_integer_ratio bit_count bit_length conjugate denominator from_bytes fromhex hex imag is_integer numerator "
        "real to_bytes ";
  } else if (object.is(Kind::macro)) {
    other_attributes = " arguments caller catch_kwargs catch_varargs explicit_caller name ";
  } else if (object.is_view() || object.is(Kind::iterator)) {
    other_attributes = " close isdisjoint mapping send throw ";
  }
  if (method != nullptr || is_among(other_methods, word)) return make_function(runtime, word, method, object);
  if (is_among(other_attributes, word)) lack("the attribute '{}' of {}", word, object.type());
  if (!is_among(changing, word)) return std::nullopt;
  const std::string call = fmt::format("{}.{}()", object.type(), word);
  return Value::missing(make_string(runtime, call, Origin::trusted));
}

}  // namespace waste::jinja
