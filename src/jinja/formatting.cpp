#include "jinja/formatting.hpp"

#include <cmath>
#include <iomanip>
#include <locale>
#include <sstream>

#include "jinja/operators.hpp"
#include "jinja/printing.hpp"
#include "jinja/strings.hpp"

namespace waste::jinja {
namespace {

struct Field {
  char fill = ' ';
  char align = 0;  ///< < > ^, or = for padding after the sign
  char sign = 0;
  int width = 0;
  std::optional<int> precision;
  char type = 0;
  Origin origin = Origin::trusted;  ///< of the field's own spelling
};

/// Removes the first character if it is among `choices`, and returns it or 0.
char take_one_of(std::string_view& text, std::string_view choices) {
  if (text.empty() || choices.find(text[0]) == std::string_view::npos) return 0;
  const char taken = text[0];
  text.remove_prefix(1);
  return taken;
}

int take_count(std::string_view& text) {
  constexpr int most = 700;
  int count = 0;
  while (const char digit = take_one_of(text, "0123456789")) {
    count = count * 10 + (digit - '0');
    if (count > most) lack("a number above {} in a format", most);
  }
  return count;
}

void take_sizes(std::string_view& text, Field& field) {
  field.width = take_count(text);
  if (take_one_of(text, ".") != 0) field.precision = take_count(text);
}

void write_padded(Runtime& runtime, std::string_view sign, const Value& body, const Field& field, StringBuilder& out) {
  const Origin origin = either(field.origin, body.origin());
  const Integer spare = std::max<Integer>(0, Integer{field.width} - sign.size() - string_length(runtime, body));
  const Integer before = field.align == '>' ? spare : field.align == '^' ? spare / 2 : 0;
  const Integer inside = field.align == '=' ? spare : 0;
  out.repeat({&field.fill, 1}, before, origin);
  out.append(sign, origin);
  out.repeat({&field.fill, 1}, inside, origin);
  out.append(body.text());
  out.repeat({&field.fill, 1}, spare - before - inside, origin);
}

void write_string_field(Runtime& runtime, Value string, const Field& field, StringBuilder& out) {
  if (field.precision && static_cast<std::size_t>(*field.precision) < string_length(runtime, string)) {
    string = make_string(runtime, string.text().substr(0, string_offset(runtime, string, *field.precision)));
  }
  write_padded(runtime, "", string, field, out);
}

void write_number_field(Runtime& runtime, const Value& number, const Field& field, StringBuilder& out) {
  std::string digits;
  bool negative = false;
  if (std::string_view("dxXo").find(field.type) != std::string_view::npos) {
    if (field.precision) lack("a precision in an integer's format");
    negative = number.whole() < 0;
    digits =
        fmt::format(fmt::runtime(std::string("{:") + field.type + '}'), negative ? -number.whole() : number.whole());
  } else {
    negative = std::signbit(number.number()) && !std::isnan(number.number());
    const int precision = std::max(field.precision.value_or(6), field.type == 'g' ? 1 : 0);
    runtime.step(precision);
    digits = fmt::format(fmt::runtime(std::string("{:.{}") + field.type + '}'), std::abs(number.number()), precision);
  }
  const std::string_view sign = negative ? "-" : field.sign == '+' ? "+" : field.sign == ' ' ? " " : "";
  write_padded(runtime, sign, make_string(runtime, digits, either(field.origin, number.origin())), field, out);
}

Field take_percent_field(std::string_view& text) {
  Field field{.align = '>'};
  while (const char flag = take_one_of(text, "-+ 0")) {
    if (flag == '-') field.align = '<';
    if (flag == '0' && field.align == '>') field.align = '=';
    if (flag == '+' || (flag == ' ' && field.sign == 0)) field.sign = flag;
  }
  take_sizes(text, field);
  if (text.empty()) reject("the format is incomplete");
  field.type = take_one_of(text, "srdixXofeg");
  if (field.type == 0) lack("the format '%{:.1}'", text);
  if (field.align == '=' && (field.type == 's' || field.type == 'r')) field.align = '>';
  if (field.align == '=') field.fill = '0';
  return field;
}

void write_brace_field(Runtime& runtime, const Value& value, std::string_view spec, Origin origin, StringBuilder& out) {
  if (spec.empty()) return write_text(runtime, value, out);
  Field field{.origin = origin};
  std::string_view rest = spec;
  const bool filled = rest.size() > 1 && std::string_view("<>^").find(rest[1]) != std::string_view::npos;
  if (filled) field.fill = take_one_of(rest, rest);
  field.align = take_one_of(rest, "<>^");
  if (!value.is_string()) field.sign = take_one_of(rest, "+- ");
  const bool zeros = take_one_of(rest, "0") != 0;
  if (zeros && !filled) field.fill = '0';
  if (field.align == 0) field.align = value.is_string() ? '<' : zeros ? '=' : '>';
  take_sizes(rest, field);
  field.type = take_one_of(rest, value.is_string() ? "s" : "dxXofeg");
  if (field.type == 0 && value.is_integral()) field.type = 'd';
  if (!rest.empty() || (field.type == 0 && !value.is_string())) lack("the format '{:.20}' for {}", spec, value.type());
  value.is_string() ? write_string_field(runtime, value, field, out) : write_number_field(runtime, value, field, out);
}

}  // namespace

Value format_with_percent(Runtime& runtime, const Value& pattern, const Value& arguments) {
  refuse_markup(pattern, "%");
  const Value all = arguments.is(Kind::tuple) ? arguments : make_sequence(runtime, Kind::tuple, {arguments});
  const auto& values = all.as<Sequence>();
  std::size_t used = 0;
  StringBuilder out(runtime);
  for (TextView rest = pattern.text();;) {
    const std::size_t at = rest.bytes.find('%');
    out.append(rest.substr(0, at));
    if (at == std::string_view::npos) break;
    rest = rest.substr(at + 1);
    if (rest.bytes.starts_with('%')) {
      out.append(rest.substr(0, 1));
      rest = rest.substr(1);
      continue;
    }
    Value value;
    if (const std::size_t close = rest.bytes.starts_with('(') ? rest.bytes.find(')') : 0; close != 0) {
      if (!arguments.is(Kind::dict)) arguments.mismatch("a mapping for the format");
      const Value* found = arguments.as<Dict>().find(make_string(runtime, rest.substr(1, close - 1)));
      if (found == nullptr || close == std::string_view::npos) reject("the format names a key that is not there");
      value = *found;
      used = values.size();
      rest = rest.substr(close + 1);
    } else {
      if (used == values.size()) reject("the format has too few arguments");
      value = values.at(used++);
    }
    std::string_view after = rest.bytes;
    Field field = take_percent_field(after);
    field.origin = rest.substr(0, rest.size() - after.size()).origin();
    runtime.scan(rest.size() - after.size());
    rest = rest.substr(rest.size() - after.size());
    if (field.type == 's' || field.type == 'r') {
      write_string_field(runtime, field.type == 's' ? to_string(runtime, value) : to_repr(runtime, value), field, out);
    } else {
      if (field.type == 'i') field.type = 'd';
      write_number_field(runtime, field.type == 'd' ? truncate(value) : value, field, out);
    }
  }
  // Python lets anything with items, but a tuple or a string, go unused.
  const bool optional = arguments.is(Kind::dict) || arguments.is(Kind::list) || arguments.is(Kind::range) ||
                        arguments.is(Kind::undefined);
  if (used < values.size() && !optional) reject("the format has too many arguments");
  return out.finish();
}

Value format_with_braces(const Value& pattern, Call& call) {
  refuse_markup(pattern, "format");
  Runtime& runtime = call.runtime;
  std::size_t automatic = 0;
  bool numbered = false;
  StringBuilder out(runtime);
  for (TextView rest = pattern.text();;) {
    const std::size_t at = rest.bytes.find_first_of("{}");
    out.append(rest.substr(0, at));
    if (at == std::string_view::npos) return out.finish();
    rest = rest.substr(at);
    if (rest.size() > 1 && rest.bytes[1] == rest.bytes[0]) {
      out.append(rest.substr(0, 1));
      rest = rest.substr(2);
      continue;
    }
    const std::size_t close = rest.bytes.find('}');
    if (close == 0 || close == std::string_view::npos) reject("the format has a single '{}'", rest.bytes[0]);
    runtime.step(close + call.named.size());
    const std::string_view whole = rest.bytes.substr(1, close - 1);
    const std::string_view name = whole.substr(0, whole.find_first_of("!:"));
    std::string_view spec = whole.substr(name.size());
    const char conversion = spec.starts_with("!r") || spec.starts_with("!s") ? spec[1] : '\0';
    if (conversion != 0) spec.remove_prefix(2);
    if (name.find_first_of(".[{") != std::string_view::npos || (take_one_of(spec, ":") == 0 && !spec.empty())) {
      lack("the format '{{{:.20}}}'", whole);
    }
    Value value;
    if (std::string_view digits = name; name.find_first_not_of("0123456789") == std::string_view::npos) {
      const std::size_t index = name.empty() ? automatic++ : take_count(digits);
      numbered = numbered || !name.empty();
      if (numbered && automatic > 0) reject("the format numbers only some of its fields");
      if (index >= call.positional.size()) reject("the format has too few arguments");
      value = call.positional[index];
    } else {
      const auto found =
          std::ranges::find_if(call.named, [&](const auto& entry) { return entry.first.bytes() == name; });
      if (found == call.named.end()) reject("the format lacks the argument '{:.80}'", name);
      value = found->second;
    }
    if (conversion != 0) value = conversion == 'r' ? to_repr(runtime, value) : to_string(runtime, value);
    write_brace_field(runtime, value, spec, rest.substr(0, close).origin(), out);
    rest = rest.substr(close + 1);
  }
}

Value format_time(Runtime& runtime, const Value& pattern, const std::tm& time) {
  StringBuilder out(runtime);
  for (TextView rest = pattern.text();;) {
    const std::size_t at = rest.bytes.find('%');
    out.append(rest.substr(0, at));
    if (at == std::string_view::npos) return out.finish();
    std::string_view after = rest.bytes.substr(at + 1);
    const bool unpadded = take_one_of(after, "-") != 0;
    const char type = take_one_of(after, unpadded ? "deHIjmMS" : "aAbBcdDeFHIjmMpRSTuwxXyYzZ%");
    if (type == 0) lack("the time format '{:.3}'", rest.bytes.substr(at));
    runtime.step(64);
    std::ostringstream stream;
    stream.imbue(std::locale::classic());
    // transformers' time has no zone.
    if (type != 'z' && type != 'Z') stream << std::put_time(&time, std::string{'%', type}.c_str());
    std::string text = stream.str();
    if (unpadded) text.erase(0, std::min(text.find_first_not_of("0 "), text.size() - 1));
    const std::size_t end = rest.size() - after.size();
    out.append(text, rest.substr(at, end - at).origin());
    rest = rest.substr(end);
  }
}

}  // namespace waste::jinja
