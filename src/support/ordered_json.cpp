#include "support/ordered_json.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <vector>

#include "support/json_builder.hpp"

namespace waste {
namespace {

/// The top six bits of a \uXXXX escape at `at`, which tell the two halves of a surrogate pair; else 0.
unsigned escape_class(std::string_view text, std::size_t at) {
  unsigned unit = 0;
  if (at + 6 > text.size() || text.substr(at, 2) != "\\u") return 0;
  const char* end = text.data() + at + 6;
  return std::from_chars(end - 4, end, unit, 16).ptr == end ? unit & 0xFC00 : 0;
}

class JsonWriter {
 public:
  JsonWriter(JsonStyle style, std::string& out) : style_(style), out_(out) {}

  void write(const OrderedJson& value, std::size_t depth) {
    if (value.is_structured() && !value.empty()) {
      write_items(value, depth);
    } else if (value.is_binary()) {
      out_.append(value.get_binary().begin(), value.get_binary().end());
    } else if (value.is_number_float() && std::isfinite(value.get<double>())) {
      // Shortest, with an exponent in the same ranges as Python.
      const std::string digits = fmt::format("{}", value.get<double>());
      out_ += digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
    } else {
      out_ += value.dump(-1, ' ', false, OrderedJson::error_handler_t::replace);
    }
  }

 private:
  void write_items(const OrderedJson& value, std::size_t depth) {
    const bool is_object = value.is_object();
    std::vector<OrderedJson::const_iterator> items;
    for (auto item = value.begin(); item != value.end(); ++item) items.push_back(item);
    if (is_object && style_ == JsonStyle::sorted) {
      std::sort(items.begin(), items.end(), [](const auto& a, const auto& b) { return a.key() < b.key(); });
    }
    out_ += is_object ? '{' : '[';
    for (const auto& item : items) {
      if (&item != items.data()) out_ += style_ == JsonStyle::spaced ? ", " : ",";
      break_line(depth + 1);
      if (is_object) {
        write(item.key(), depth);
        out_ += style_ == JsonStyle::spaced || style_ == JsonStyle::indented ? ": " : ":";
      }
      write(*item, depth + 1);
    }
    break_line(depth);
    out_ += is_object ? '}' : ']';
  }

  void break_line(std::size_t depth) {
    if (style_ == JsonStyle::indented) out_.append("\n").append(4 * depth, ' ');
  }

  JsonStyle style_;
  std::string& out_;
};

}  // namespace

void replace_lone_surrogates(std::string& json) {
  constexpr unsigned high = 0xD800;
  constexpr unsigned low = 0xDC00;
  for (std::size_t at = json.find('\\'); at != std::string::npos; at = json.find('\\', at + 2)) {
    const unsigned half = escape_class(json, at);
    if (half == high && escape_class(json, at + 6) == low) {
      at += 6;
    } else if (half == high || half == low) {
      json.replace(at + 2, 4, "fffd");
    }
  }
}

OrderedJson parse_ordered_json(std::string text, std::string_view source) {
  replace_lone_surrogates(text);
  return JsonBuilder<OrderedJson>::parse(text, source, ErrorCode::invalid_argument, max_json_values);
}

const OrderedJson& member(const OrderedJson& object, std::string_view key) {
  static const OrderedJson none;
  const auto found = object.find(std::string(key));
  return found == object.end() ? none : *found;
}

std::string write_json(const OrderedJson& value, JsonStyle style) {
  std::string out;
  JsonWriter(style, out).write(value, 0);
  return out;
}

}  // namespace waste
