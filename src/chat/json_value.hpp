#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace waste::chat {

/// JSON that can be written into a prompt exactly as Python would write it. Unlike Json, it keeps the order of keys
/// (without a search on each insertion), every digit of an integer, and Python's spelling of other numbers.
class JsonValue {
 public:
  enum class Kind { null, boolean, number, string, array, object };
  enum class Style {
    compact,   ///< {"b":1,"a":2}
    sorted,    ///< {"a":2,"b":1}
    spaced,    ///< {"b": 1, "a": 2}
    indented,  ///< by four spaces
  };
  using Member = std::pair<std::string_view, JsonValue>;

  /// Parsing refuses more, which bounds the memory that a text can claim beyond its own size.
  static constexpr std::size_t max_values = 50'000;

  JsonValue() = default;
  JsonValue(std::nullptr_t) {}
  JsonValue(bool value) : kind_(Kind::boolean), text_(value ? "true" : "false") {}
  template <std::integral Integer>
  JsonValue(Integer value) : kind_(Kind::number), text_(std::to_string(value)) {}
  /// Null if it is not finite.
  JsonValue(double value);
  JsonValue(std::string text) : kind_(Kind::string), text_(std::move(text)) {}
  JsonValue(std::string_view text) : JsonValue(std::string(text)) {}
  JsonValue(const char* text) : JsonValue(std::string(text)) {}

  static JsonValue array(std::vector<JsonValue> items = {});
  static JsonValue array_of(JsonValue item) { return std::move(array().push(std::move(item))); }
  static JsonValue object(std::initializer_list<Member> members = {});
  /// Throws ErrorCode::invalid_argument, naming `source`. A lone surrogate becomes U+FFFD.
  static JsonValue parse(std::string text, std::string_view source);

  Kind kind() const { return kind_; }
  bool is_null() const { return kind_ == Kind::null; }
  bool is_string() const { return kind_ == Kind::string; }
  /// A string's content, or a number's or boolean's spelling.
  const std::string& text() const { return text_; }
  /// The values of an array or object.
  std::span<const JsonValue> items() const { return items_; }
  std::span<const std::string> keys() const { return keys_; }
  /// The last member of that name. Null if there is none, or if this is not an object.
  const JsonValue& operator[](std::string_view key) const;

  JsonValue& push(JsonValue item);
  JsonValue& add(std::string_view key, JsonValue value);

  /// Always UTF-8: invalid bytes in strings become U+FFFD.
  std::string dump(Style style = Style::compact) const;
  /// A value that dumps as this one does in the compact style, and takes no more memory than that text.
  JsonValue frozen() const;

 private:
  class Builder;
  void write(std::string& out, Style style, std::size_t depth) const;
  void write_items(std::string& out, Style style, std::size_t depth) const;

  Kind kind_ = Kind::null;
  std::string text_;
  std::vector<JsonValue> items_;
  std::vector<std::string> keys_;
};

/// JSON Schema's word for the kind.
std::string_view kind_name(JsonValue::Kind kind);

}  // namespace waste::chat
