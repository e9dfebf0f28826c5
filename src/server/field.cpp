#include "server/field.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cstdlib>

namespace waste::server {

Field Field::operator[](std::string_view key) const {
  if (*this) expect(JsonValue::Kind::object);
  return Field(json()[key], fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key));
}

const Field& Field::expect(JsonValue::Kind kind) const {
  if (!is(kind)) refuse(*this ? fmt::format("must be of type {}", chat::kind_name(kind)) : "is required");
  return *this;
}

const std::string& Field::string() const { return expect(JsonValue::Kind::string).json().text(); }

const std::string& Field::nonempty_string() const {
  if (string().empty()) refuse("must not be empty");
  return string();
}

std::vector<Field> Field::items() const {
  if (*this) expect(JsonValue::Kind::array);
  std::vector<Field> fields;
  fields.reserve(json().items().size());
  for (const JsonValue& item : json().items()) fields.emplace_back(item, fmt::format("{}[{}]", path_, fields.size()));
  return fields;
}

std::optional<bool> Field::boolean() const {
  if (!*this) return std::nullopt;
  return expect(JsonValue::Kind::boolean).json().text() == "true";
}

std::optional<float> Field::number(float least, float most) const {
  if (!*this) return std::nullopt;
  const float value = std::strtof(expect(JsonValue::Kind::number).json().text().c_str(), nullptr);
  if (value < least || value > most) refuse(fmt::format("must be from {} to {}", least, most));
  return value;
}

std::optional<std::size_t> Field::count(std::size_t least, std::size_t most) const {
  if (!*this) return std::nullopt;
  const std::string_view digits = integer_text();
  std::size_t value = std::numeric_limits<std::size_t>::max();
  std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (digits.starts_with('-') || value < least) refuse(fmt::format("must be at least {}", least));
  if (value > most) refuse(fmt::format("must be at most {}", most));
  return value;
}

std::optional<std::uint64_t> Field::integer_modulo_64() const {
  if (!*this) return std::nullopt;
  const std::string_view text = integer_text();
  const bool negative = text.starts_with('-');
  std::uint64_t value = 0;
  for (const char digit : text.substr(negative ? 1 : 0)) value = value * 10 + (digit - '0');
  return negative ? 0 - value : value;
}

std::string_view Field::integer_text() const {
  std::string_view text = json().text();
  if (text.ends_with(".0")) text.remove_suffix(2);
  if (!is(JsonValue::Kind::number) || text.find_first_of(".e") != std::string_view::npos) refuse("must be an integer");
  return text;
}

void Field::refuse(std::string_view complaint, std::string code) const {
  throw ApiError(400, fmt::format("{} {}", path_.empty() ? "the body" : path_, complaint), path_, std::move(code));
}

}  // namespace waste::server
