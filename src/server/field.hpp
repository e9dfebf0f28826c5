#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/api_error.hpp"
#include "support/ordered_json.hpp"

namespace waste::server {

/// A value of a request's body, with its path. An accessor that meets the wrong type throws a 400 that names the path.
/// Null counts as absent. The body must outlive its fields.
class Field {
 public:
  using Type = OrderedJson::value_t;

  explicit Field(const OrderedJson& value, std::string path = {}) : value_(&value), path_(std::move(path)) {}

  explicit operator bool() const { return !value_->is_null(); }
  const OrderedJson& json() const { return *value_; }
  const std::string& path() const { return path_; }
  bool is(Type type) const { return value_->type() == type; }

  /// A member of this object. Absent if this is absent.
  Field operator[](std::string_view key) const;
  /// This, or `other` if this is absent.
  Field or_else(const Field& other) const { return *this ? *this : other; }
  /// The first of these members that is present.
  Field first_of(std::initializer_list<std::string_view> keys) const;
  /// Which many clients send for "no limit" or "not set".
  bool is_minus_one() const { return value_->is_number() && !value_->is_number_unsigned() && *value_ == -1; }

  /// Not for numbers, of which there are several types.
  const Field& expect(Type type) const;
  const std::string& string() const;
  const std::string& nonempty_string() const;

  // These accept absence.
  std::string string_or_empty() const { return *this ? string() : std::string(); }
  std::vector<Field> items() const;
  /// The items of an array, or else this alone.
  std::vector<Field> one_or_more() const { return !*this || is(Type::array) ? items() : std::vector{*this}; }
  std::vector<std::pair<std::string_view, Field>> members() const;
  std::optional<bool> boolean() const;
  std::optional<float> number(float least, float most) const;
  /// One too large for the type is its largest value.
  std::optional<std::size_t> count(std::size_t least, std::size_t most = std::numeric_limits<std::size_t>::max()) const;
  std::optional<std::uint64_t> integer_modulo_64() const;

  /// `complaint` continues a sentence that starts with the path.
  [[noreturn]] void refuse(std::string_view complaint, std::string code = {}) const;

 private:
  std::string integer_text() const;

  const OrderedJson* value_;
  std::string path_;
};

}  // namespace waste::server
