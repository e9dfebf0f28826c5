#include "support/json_items.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>
#include <utility>

#include "support/fail.hpp"
#include "support/strings.hpp"

namespace waste {
namespace {

bool is_control_character(char c) { return static_cast<unsigned char>(c) < 0x20; }

std::string content_of(std::string_view literal) {
  return parse_ordered_json(escape_control_characters(literal), "a string").get<std::string>();
}

/// Finds the top-level items of `text` from how far the parser has read in `in`, a copy of the same length.
class ItemFinder final : public OrderedJson::json_sax_t {
 public:
  ItemFinder(std::string_view text, std::istream& in) : text_(text), in_(in) {}

  bool null() override { return end_value("null"); }
  bool boolean(bool) override { return end_value("boolean"); }
  bool number_integer(number_integer_t) override { return end_number(); }
  bool number_unsigned(number_unsigned_t) override { return end_number(); }
  bool number_float(number_float_t, const string_t&) override { return end_number(); }
  bool string(string_t&) override { return end_value("string"); }
  bool binary(binary_t&) override { return false; }
  bool start_object(std::size_t) override { return ++depth_ > 0; }
  bool start_array(std::size_t) override { return ++depth_ > 0; }
  bool end_object() override { return --depth_ == 0 || end_value("object"); }
  bool end_array() override { return --depth_ == 0 || end_value("array"); }
  bool parse_error(std::size_t, const std::string&, const OrderedJson::exception&) override { return false; }

  bool key(string_t&) override {
    if (depth_ == 1) key_ = content_of(take(0));
    return true;
  }

  std::vector<JsonItem> items;

 private:
  /// The parser has read the character after it.
  bool end_number() { return end_value("number", 1); }

  bool end_value(std::string_view type, std::size_t read_ahead = 0) {
    if (depth_ == 1) items.push_back({std::exchange(key_, {}), type, take(read_ahead)});
    return items.size() <= max_json_values;
  }

  /// What has been read since the last call, less the punctuation before it.
  std::string_view take(std::size_t read_ahead) {
    const auto end = static_cast<std::size_t>(in_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in)) - read_ahead;
    const std::size_t start = std::exchange(taken_, end);
    return trim(text_.substr(start, end - start), " \t\r\n,:");
  }

  std::string_view text_;
  std::istream& in_;
  std::size_t depth_ = 0;
  std::size_t taken_ = 1;  ///< past the opening bracket
  std::string key_;
};

std::optional<std::vector<JsonItem>> items_after(char bracket, std::string_view text) {
  text = trim(text);
  if (!text.starts_with(bracket)) return std::nullopt;
  std::string readable(text);
  replace_lone_surrogates(readable);
  // Strings are read again from `text`. Outside them, only white space may pass.
  for (char& c : readable) c = !is_control_character(c) ? c : ascii_whitespace.find(c) != text.npos ? ' ' : '?';
  std::istringstream in(std::move(readable));
  ItemFinder finder(text, in);
  constexpr bool must_end = false;
  if (!OrderedJson::sax_parse(in, static_cast<OrderedJson::json_sax_t*>(&finder), OrderedJson::input_format_t::json,
                              must_end)) {
    return std::nullopt;
  }
  return std::move(finder.items);
}

}  // namespace

std::string escape_control_characters(std::string_view text) {
  std::string strict;
  bool in_string = false;
  bool escaped = false;
  for (const char c : text) {
    if (c == '"' && !escaped) in_string = !in_string;
    escaped = in_string && !escaped && c == '\\';
    if (in_string && is_control_character(c)) {
      strict += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      strict += c;
    }
  }
  return strict;
}

std::optional<OrderedJson> try_parse_json(std::string_view text) {
  try {
    return std::optional<OrderedJson>(std::in_place, parse_ordered_json(escape_control_characters(text), {}));
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string JsonItem::text() const { return type == "string" ? content_of(source) : std::string(source); }

std::optional<std::vector<JsonItem>> object_items(std::string_view text) { return items_after('{', text); }
std::optional<std::vector<JsonItem>> array_items(std::string_view text) { return items_after('[', text); }

}  // namespace waste
