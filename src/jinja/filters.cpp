// The filters of strings, numbers and any value.

#include "jinja/filters.hpp"

#include <cmath>

#include "jinja/formatting.hpp"
#include "jinja/globals.hpp"
#include "jinja/iteration.hpp"
#include "jinja/methods.hpp"
#include "jinja/operators.hpp"
#include "jinja/printing.hpp"
#include "jinja/strings.hpp"

namespace waste::jinja {
namespace {

Value default_filter(const Value& self, Call& call) {
  const auto [otherwise, if_false] = call.bind({"default_value", "boolean"});
  if (is_true(if_false) ? self.truth() : !self.is(Kind::undefined)) return self;
  return otherwise ? *otherwise : StringBuilder(call.runtime).finish();
}

Value attr_filter(const Value& self, Call& call) {
  const Value name = call.only("name");
  if (self.is(Kind::undefined)) self.mismatch("something with attributes");
  return find_attribute(call.runtime, self, name).value_or(Value::missing(name));
}

Value string_filter(const Value& self, Call& call) {
  call.bind_nothing();
  return to_string(call.runtime, self);
}

Value safe_filter(const Value& self, Call& call) { return string_filter(self, call).retyped(Kind::markup); }
Value escape_filter(const Value& self, Call& call) { return escape_html(call.runtime, string_filter(self, call)); }

template <Casing casing>
Value case_filter(const Value& self, Call& call) {
  return recase(call.runtime, string_filter(self, call), casing);
}

/// Unlike the method, it starts a word only after white space, a hyphen or an opening bracket.
Value title_filter(const Value& self, Call& call) {
  const Value string = string_filter(self, call);
  const TextView text = string.text();
  StringBuilder out(call.runtime);
  const auto divides = [&](std::size_t at) {
    return is_space(character_at(text.bytes, at).code) ||
           std::string_view("-({[<").find(text.bytes[at]) != std::string_view::npos;
  };
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t second = at + character_at(text.bytes, at).bytes;
    std::size_t end = second;
    while (!divides(at) && end < text.size() && !divides(end)) end += character_at(text.bytes, end).bytes;
    out.append(change_case(text.bytes, at, Case::upper), text.origin_at(at));
    out.append(
        recase(call.runtime, make_string(call.runtime, text.substr(second, end - second)), Casing::lower).text());
    at = end;
  }
  return out.finish();
}

Value trim_filter(const Value& self, Call& call) {
  return strip(call.runtime, to_string(call.runtime, self), call.bind({"chars"})[0].value_or(Value::none()),
               Ends::both);
}

Value replace_filter(const Value& self, Call& call) {
  const auto [old, with, most] = call.bind({"old", "new", "count"}, 2);
  return replace(call.runtime, to_string(call.runtime, self).text(), to_string(call.runtime, *old).text(),
                 to_string(call.runtime, *with).text(), is_given(most) ? most->whole() : -1);
}

Value format_filter(const Value& self, Call& call) {
  if (!call.named.empty() && !call.positional.empty()) reject("'format' takes arguments by position or by name");
  return format_with_percent(
      call.runtime, to_string(call.runtime, self),
      call.named.empty() ? make_sequence(call.runtime, Kind::tuple, call.positional) : dict_function({}, call));
}

/// A string as it is, or so many spaces.
Value indentation(Runtime& runtime, const Value& width) {
  if (width.is_string()) return width;
  StringBuilder out(runtime);
  out.repeat(" ", width.whole(), width.origin());
  return out.finish();
}

Value indent_filter(const Value& self, Call& call) {
  const auto [width, first, blank] = call.bind({"width", "first", "blank"});
  const Value margin = indentation(call.runtime, width.value_or(Value::integer(4)));
  refuse_markup(margin, call.name);
  const Value ended = concatenate(call.runtime, self, make_string(call.runtime, "\n", Origin::trusted));
  const Value all = split_lines(call.runtime, ended, false);
  const Value with_ends = split_lines(call.runtime, ended, true);
  StringBuilder out(call.runtime);
  for (std::size_t index = 0; index < all.as<Sequence>().size(); ++index) {
    const Value line = all.as<Sequence>().at(index);
    if (index > 0) {
      const TextView before = with_ends.as<Sequence>().at(index - 1).text();
      out.append("\n", before.origin_at(before.size() - 1));
    }
    if (index == 0 ? is_true(first) : is_true(blank) || line.truth()) out.append(margin.text());
    out.append(line.text());
  }
  return out.finish(self.kind());
}

/// transformers' own, which unlike Jinja's keeps the order of keys and leaves HTML alone.
Value json_filter(const Value& self, Call& call) {
  const auto [ascii, indent, separators, sorted] = call.bind({"ensure_ascii", "indent", "separators", "sort_keys"});
  JsonStyle style{.ascii = is_true(ascii), .sorted = is_true(sorted)};
  if (is_given(indent) && !self.is_string()) style.indent = indentation(call.runtime, *indent);
  if (is_given(separators)) {
    const Value pair = collect(call.runtime, *separators);
    if (pair.as<Sequence>().size() != 2) reject("'tojson' takes two separators");
    style.comma = pair.as<Sequence>().at(0);
    style.colon = pair.as<Sequence>().at(1);
  } else {
    style.comma = make_string(call.runtime, style.indent ? "," : ", ", Origin::trusted);
    style.colon = make_string(call.runtime, ": ", Origin::trusted);
  }
  return to_json(call.runtime, self, style);
}

/// A string that is to be read as a number, stripped.
Value numeral(Runtime& runtime, const Value& string) {
  Value stripped = strip(runtime, string, Value::none(), Ends::both);
  const std::string_view text = stripped.bytes();
  runtime.step(32 + text.size());
  for (std::size_t at = 0; at < text.size(); at += character_at(text, at).bytes) {
    const char32_t code = character_at(text, at).code;
    if (code > '9' && is_decimal(code)) lack("reading the digit U+{:04X}", static_cast<std::uint32_t>(code));
  }
  // Python's numbers do not take these four for white space, though its strings do.
  return string.bytes().find_first_of("\x1c\x1d\x1e\x1f") == std::string_view::npos ? stripped : string;
}

std::optional<Value> as_real(Runtime& runtime, const Value& value) {
  if (value.is_number() || value.is(Kind::undefined)) return Value::real(value.number(), value.origin());
  const auto number = value.is_string() ? parse_real(numeral(runtime, value).bytes()) : std::nullopt;
  return number ? std::optional(Value::real(*number, value.text().origin())) : std::nullopt;
}

Value float_filter(const Value& self, Call& call) {
  return as_real(call.runtime, self).value_or(call.bind({"default"})[0].value_or(Value::real(0)));
}

Value int_filter(const Value& self, Call& call) {
  const auto [otherwise, base] = call.bind({"default", "base"});
  if (self.is_integral() || (self.is(Kind::real) && !std::isnan(self.number()))) return truncate(self);
  if (self.is_string()) {
    if (base && base->whole() != 10) lack("'int' in another base than 10");
    const auto number = parse_integer(numeral(call.runtime, self).bytes(), 10);
    if (number) return Value::integer(*number, self.text().origin());
  }
  const auto real = as_real(call.runtime, self);
  return real && std::isfinite(real->number()) ? truncate(*real) : otherwise.value_or(Value::integer(0));
}

Value abs_filter(const Value& self, Call& call) {
  call.bind_nothing();
  return with_sign(self, std::signbit(self.number()));
}

Value round_filter(const Value& self, Call& call) {
  const auto [precision, method] = call.bind({"precision", "method"});
  const Integer digits = precision ? precision->whole() : 0;
  if (digits < 0 || digits > 22) lack("'round' to {} digits", digits);
  const std::string_view how = method ? method->bytes() : "common";
  if (how == "common") {
    if (self.is_integral()) return truncate(self);
    call.runtime.step(64);
    return Value::real(*parse_real(fmt::format("{:.{}f}", self.number(), static_cast<int>(digits))), self.origin());
  }
  if (how != "ceil" && how != "floor") reject("the method of 'round' is common, ceil or floor");
  if (self.is_integral()) return Value::real(self.number(), self.origin());
  const double scale = std::pow(10.0, static_cast<double>(digits));
  const double scaled = self.number() * scale;
  return Value::real(truncate(Value::real(how == "ceil" ? std::ceil(scaled) : std::floor(scaled))).number() / scale,
                     self.origin());
}

constexpr NamedBuiltin value_filters[] = {
    {"abs", abs_filter},
    {"attr", attr_filter},
    {"capitalize", case_filter<Casing::capitalized>},
    {"d", default_filter},
    {"default", default_filter},
    {"e", escape_filter},
    {"escape", escape_filter},
    {"float", float_filter},
    {"format", format_filter},
    {"indent", indent_filter},
    {"int", int_filter},
    {"lower", case_filter<Casing::lower>},
    {"replace", replace_filter},
    {"round", round_filter},
    {"safe", safe_filter},
    {"string", string_filter},
    {"title", title_filter},
    {"tojson", json_filter},
    {"trim", trim_filter},
    {"upper", case_filter<Casing::upper>},
};

}  // namespace

Builtin find_filter(std::string_view name) {
  const Builtin filter = find_builtin(value_filters, name);
  return filter != nullptr ? filter : find_list_filter(name);
}

}  // namespace waste::jinja
