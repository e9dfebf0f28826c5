#include "jinja/printing.hpp"

#include <cmath>

#include "jinja/characters.hpp"
#include "jinja/comparison.hpp"
#include "jinja/iteration.hpp"

namespace waste::jinja {
namespace {

std::string spell_real(double number) {
  if (std::isnan(number)) return "nan";
  std::string text = fmt::format("{}", number);
  if (text.find_first_of(".en") == std::string::npos) text += ".0";
  return text;
}

/// Writes `string` in quotes. `escape` gives a character's other spelling, or nothing.
template <class Escape>
void write_quoted(Runtime& runtime, const Value& string, char quote, const Escape& escape, StringBuilder& out) {
  const TextView text = string.text();
  const Origin origin = either(string.origin(), text.origin());
  runtime.step(text.size() / 4);
  out.append({&quote, 1}, origin);
  std::size_t written = 0;
  for (std::size_t at = 0; at < text.size();) {
    const auto [code, bytes] = character_at(text.bytes, at);
    const bool marks = code == '\\' || code == static_cast<char32_t>(quote);
    if (marks || code < ' ' || code > '~') {
      const std::string spelling = marks          ? std::string{'\\', static_cast<char>(code)}
                                   : code == '\n' ? "\\n"
                                   : code == '\r' ? "\\r"
                                   : code == '\t' ? "\\t"
                                                  : escape(static_cast<std::uint32_t>(code));
      if (!spelling.empty()) {
        out.append(text.substr(written, at - written));
        out.append(spelling, text.origin_at(at));
        written = at + bytes;
      }
    }
    at += bytes;
  }
  out.append(text.substr(written));
  out.append({&quote, 1}, origin);
}

std::string python_escape(std::uint32_t code) {
  if (is_printable(code)) return {};
  if (code <= 0xFF) return fmt::format("\\x{:02x}", code);
  return code <= 0xFFFF ? fmt::format("\\u{:04x}", code) : fmt::format("\\U{:08x}", code);
}

std::string json_escape(std::uint32_t code, bool ascii) {
  if (code == '\b' || code == '\f') return code == '\b' ? "\\b" : "\\f";
  if (code >= ' ' && !ascii) return {};
  if (code <= 0xFFFF) return fmt::format("\\u{:04x}", code);
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF));
}

void write_repr(Runtime& runtime, const Value& value, StringBuilder& out) {
  const auto write = [&](std::string_view bytes) { out.append(bytes, value.origin()); };
  if (value.is_string()) {
    const auto has = [&](char c) { return value.bytes().find(c) != std::string_view::npos; };
    if (value.is(Kind::markup)) write("Markup(");
    write_quoted(runtime, value, has('\'') && !has('"') ? '"' : '\'', python_escape, out);
    if (value.is(Kind::markup)) write(")");
  } else if (value.is(Kind::range)) {
    const Sequence::Range& range = value.as<Sequence>().range;
    write(range.step == 1 ? fmt::format("range({}, {})", range.start, range.stop)
                          : fmt::format("range({}, {}, {})", range.start, range.stop, range.step));
  } else if (value.is_indexed() || value.is_view()) {
    const auto& items = value.as<Sequence>();
    const bool tuple = value.is(Kind::tuple);
    write(value.is_view() ? fmt::format("{}([", value.type()) : tuple ? "(" : "[");
    for (std::size_t index = 0; index < items.size(); ++index) {
      if (index > 0) write(", ");
      write_repr(runtime, items.at(index), out);
    }
    write(value.is_view() ? "])" : !tuple ? "]" : items.size() == 1 ? ",)" : ")");
  } else if (value.is(Kind::dict)) {
    write("{");
    std::string_view comma;
    for (const auto& [key, item] : value.as<Dict>().entries()) {
      write(std::exchange(comma, ", "));
      write_repr(runtime, key, out);
      write(": ");
      write_repr(runtime, item, out);
    }
    write("}");
  } else if (value.is(Kind::boolean)) {
    write(value.truth() ? "True" : "False");
  } else if (value.is_number()) {
    write(value.is(Kind::real) ? spell_real(value.number()) : fmt::format("{}", value.whole()));
  } else if (value.is(Kind::none) || value.is(Kind::undefined)) {
    write(value.is(Kind::none) ? "None" : "Undefined");
  } else {
    lack("printing a {}", value.type());  // Python prints its address.
  }
}

class JsonWriter {
 public:
  JsonWriter(Runtime& runtime, const JsonStyle& style, StringBuilder& out)
      : runtime_(runtime), style_(style), out_(out) {}

  void write(const Value& value, std::size_t depth) {
    if (value.is_string()) {
      write_quoted(runtime_, value, '"', [&](std::uint32_t code) { return json_escape(code, style_.ascii); }, out_);
    } else if (value.is(Kind::list) || value.is(Kind::tuple)) {
      const auto& items = value.as<Sequence>();
      write_members(value, "[]", items.size(), depth, [&](std::size_t index) { write(items.at(index), depth + 1); });
    } else if (value.is(Kind::dict)) {
      write_dict(value, depth);
    } else {
      out_.append(scalar(value), value.origin());
    }
  }

 private:
  static std::string scalar(const Value& value) {
    if (value.is(Kind::none)) return "null";
    if (value.is(Kind::boolean)) return value.truth() ? "true" : "false";
    if (value.is(Kind::integer)) return fmt::format("{}", value.whole());
    if (!value.is(Kind::real)) value.mismatch("something that JSON can hold");
    if (std::isfinite(value.number())) return spell_real(value.number());
    return std::isnan(value.number()) ? "NaN" : value.number() < 0 ? "-Infinity" : "Infinity";
  }

  void write_dict(const Value& dict, std::size_t depth) {
    const auto& entries = dict.as<Dict>().entries();
    std::vector<std::size_t> places;
    if (style_.sorted) places = sorted_places(runtime_, view_of(runtime_, dict, Kind::keys));
    write_members(dict, "{}", entries.size(), depth, [&](std::size_t index) {
      const auto& [key, item] = entries[style_.sorted ? places[index] : index];
      write(key.is_string() ? key : make_string(runtime_, scalar(key), key.origin()), depth);
      write_separator(style_.colon, dict);
      write(item, depth + 1);
    });
  }

  template <class WriteMember>
  void write_members(const Value& parent, std::string_view brackets, std::size_t count, std::size_t depth,
                     const WriteMember& write_member) {
    out_.append(brackets.substr(0, 1), parent.origin());
    for (std::size_t index = 0; index < count; ++index) {
      if (index > 0) write_separator(style_.comma, parent);
      start_line(parent, depth + 1);
      write_member(index);
    }
    if (count > 0) start_line(parent, depth);
    out_.append(brackets.substr(1), parent.origin());
  }

  void start_line(const Value& parent, std::size_t depth) {
    if (!style_.indent) return;
    out_.append("\n", parent.origin());
    for (; depth > 0; --depth) write_separator(*style_.indent, parent);
  }

  void write_separator(const Value& separator, const Value& parent) {
    out_.append(separator.bytes(), either(parent.origin(), separator.text().origin()));
  }

  Runtime& runtime_;
  const JsonStyle& style_;
  StringBuilder& out_;
};

}  // namespace

void write_text(Runtime& runtime, const Value& value, StringBuilder& out) {
  if (value.is_string()) {
    out.append(value.text());
  } else if (!value.is(Kind::undefined)) {
    write_repr(runtime, value, out);
  }
}

Value to_string(Runtime& runtime, const Value& value) {
  if (value.is_string()) return value;
  StringBuilder out(runtime);
  write_text(runtime, value, out);
  return out.finish();
}

Value to_repr(Runtime& runtime, const Value& value) {
  StringBuilder out(runtime);
  write_repr(runtime, value, out);
  return out.finish();
}

Value to_json(Runtime& runtime, const Value& value, const JsonStyle& style) {
  StringBuilder out(runtime);
  JsonWriter(runtime, style, out).write(value, 0);
  return out.finish();
}

}  // namespace waste::jinja
