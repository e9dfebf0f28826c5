#include "chat/json_value.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "support/fail.hpp"
#include "support/json.hpp"
#include "support/utf8.hpp"

namespace waste::chat {
namespace {

/// The top six bits of a \uXXXX escape at `at`, which tell the two halves of a surrogate pair; else 0.
unsigned escape_class(std::string_view text, std::size_t at) {
  unsigned unit = 0;
  if (at + 6 > text.size() || text.substr(at, 2) != "\\u") return 0;
  const char* end = text.data() + at + 6;
  return std::from_chars(end - 4, end, unit, 16).ptr == end ? unit & 0xFC00 : 0;
}

void replace_lone_surrogates(std::string& text) {
  constexpr unsigned high = 0xD800;
  constexpr unsigned low = 0xDC00;
  for (std::size_t at = text.find('\\'); at != std::string::npos; at = text.find('\\', at + 2)) {
    const unsigned half = escape_class(text, at);
    if (half == high && escape_class(text, at + 6) == low) {
      at += 6;
    } else if (half == high || half == low) {
      text.replace(at + 2, 4, "fffd");
    }
  }
}

void write_string(std::string& out, std::string_view text) {
  if (!is_valid_utf8(text)) return write_string(out, repair_utf8(text));
  constexpr std::string_view escaped = "\"\\\b\f\n\r\t";
  constexpr std::string_view letters = "\"\\bfnrt";
  out += '"';
  for (const char c : text) {
    if (const std::size_t at = escaped.find(c); at != std::string_view::npos) {
      out += {'\\', letters[at]};
    } else if (static_cast<unsigned char>(c) < 0x20) {
      out += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      out += c;
    }
  }
  out += '"';
}

}  // namespace

class JsonValue::Builder final : public Json::json_sax_t {
 public:
  Builder(JsonValue& root, std::string_view source) : root_(root), source_(source) {}

  bool null() override { return add({}); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool string(string_t& value) override { return add(std::move(value)); }
  bool binary(binary_t&) override { return false; }
  bool start_object(std::size_t) override { return add(object()); }
  bool start_array(std::size_t) override { return add(array()); }
  bool end_object() override { return end_array(); }

  bool number_float(number_float_t value, const string_t& spelling) override {
    JsonValue number(value);
    if (spelling.find_first_not_of("-0123456789") == std::string::npos) number.text_ = spelling;  // beyond 64 bits
    return add(std::move(number));
  }

  bool key(string_t& value) override {
    open_.back()->keys_.push_back(std::move(value));
    return true;
  }

  bool end_array() override {
    open_.pop_back();
    return true;
  }

  bool parse_error(std::size_t position, const std::string&, const Json::exception&) override {
    fail(ErrorCode::invalid_argument, "{} is not valid JSON at byte {}", source_, position);
  }

 private:
  bool add(JsonValue value) {
    if (++count_ > max_values) fail(ErrorCode::invalid_argument, "{} has more than {} values", source_, max_values);
    JsonValue& place = open_.empty() ? root_ : open_.back()->items_.emplace_back();
    place = std::move(value);
    if (place.kind_ == Kind::array || place.kind_ == Kind::object) open_.push_back(&place);
    if (open_.size() > max_json_depth) {
      fail(ErrorCode::invalid_argument, "{} nests deeper than {} levels", source_, max_json_depth);
    }
    return true;
  }

  JsonValue& root_;
  std::string_view source_;
  std::vector<JsonValue*> open_;
  std::size_t count_ = 0;
};

JsonValue::JsonValue(double value) {
  if (!std::isfinite(value)) return;
  kind_ = Kind::number;
  text_ = fmt::format("{}", value);  // shortest, with an exponent in the same ranges as Python
  if (text_.find_first_of(".e") == std::string::npos) text_ += ".0";
}

JsonValue JsonValue::array(std::vector<JsonValue> items) {
  JsonValue value;
  value.kind_ = Kind::array;
  value.items_ = std::move(items);
  return value;
}

JsonValue JsonValue::object(std::initializer_list<Member> members) {
  JsonValue value;
  value.kind_ = Kind::object;
  for (const auto& [key, member] : members) value.add(key, member);
  return value;
}

JsonValue JsonValue::parse(std::string text, std::string_view source) {
  replace_lone_surrogates(text);
  JsonValue root;
  Builder builder(root, source);
  Json::sax_parse(text, static_cast<Json::json_sax_t*>(&builder));
  return root;
}

const JsonValue& JsonValue::operator[](std::string_view key) const {
  static const JsonValue none;
  for (std::size_t at = keys_.size(); at-- > 0;) {
    if (keys_[at] == key) return items_[at];
  }
  return none;
}

JsonValue& JsonValue::push(JsonValue item) {
  items_.push_back(std::move(item));
  return *this;
}

JsonValue& JsonValue::add(std::string_view key, JsonValue value) {
  keys_.emplace_back(key);
  return push(std::move(value));
}

std::string JsonValue::dump(Style style) const {
  std::string out;
  write(out, style, 0);
  return out;
}

JsonValue JsonValue::frozen() const {
  JsonValue literal(dump());
  literal.kind_ = Kind::number;  // whose text is written as it is
  return literal;
}

void JsonValue::write(std::string& out, Style style, std::size_t depth) const {
  if (kind_ == Kind::string) {
    write_string(out, text_);
  } else if (kind_ == Kind::array || kind_ == Kind::object) {
    out += kind_ == Kind::array ? '[' : '{';
    if (!items_.empty()) write_items(out, style, depth);
    out += kind_ == Kind::array ? ']' : '}';
  } else {
    out += is_null() ? "null" : text_;
  }
}

void JsonValue::write_items(std::string& out, Style style, std::size_t depth) const {
  std::vector<std::size_t> order(items_.size());
  std::iota(order.begin(), order.end(), 0);
  if (style == Style::sorted && kind_ == Kind::object) {
    std::sort(order.begin(), order.end(),
              [&](auto a, auto b) { return std::tie(keys_[a], a) < std::tie(keys_[b], b); });
  }
  const auto break_line = [&](std::size_t level) {
    if (style == Style::indented) out.append("\n").append(4 * level, ' ');
  };
  for (const std::size_t at : order) {
    if (at != order.front()) out += style == Style::spaced ? ", " : ",";
    break_line(depth + 1);
    if (kind_ == Kind::object) {
      write_string(out, keys_[at]);
      out += style == Style::spaced || style == Style::indented ? ": " : ":";
    }
    items_[at].write(out, style, depth + 1);
  }
  break_line(depth);
}

std::string_view kind_name(JsonValue::Kind kind) {
  constexpr std::array names{"null", "boolean", "number", "string", "array", "object"};
  return names[static_cast<std::size_t>(kind)];
}

}  // namespace waste::chat
