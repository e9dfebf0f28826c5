#include "server/field.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cstdlib>

namespace waste::server {

Field Field::operator[](std::string_view key) const {
  if (*this) expect(Type::object);
  return Field(member(json(), key), fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key));
}

Field Field::first_of(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) {
    if (Field found = (*this)[key]) return found;
  }
  return (*this)[*keys.begin()];
}

const Field& Field::expect(Type type) const {
  if (!is(type)) refuse(*this ? fmt::format("must be of type {}", OrderedJson(type).type_name()) : "is required");
  return *this;
}

const std::string& Field::string() const { return expect(Type::string).json().get_ref<const std::string&>(); }

const std::string& Field::nonempty_string() const {
  if (string().empty()) refuse("must not be empty");
  return string();
}

std::vector<Field> Field::items() const {
  if (*this) expect(Type::array);
  std::vector<Field> fields;
  fields.reserve(json().size());
  for (const OrderedJson& item : json()) fields.emplace_back(item, fmt::format("{}[{}]", path_, fields.size()));
  return fields;
}

std::vector<std::pair<std::string_view, Field>> Field::members() const {
  if (*this) expect(Type::object);
  std::vector<std::pair<std::string_view, Field>> fields;
  fields.reserve(json().size());
  for (auto at = json().begin(); at != json().end(); ++at) {
    fields.emplace_back(at.key(), Field(at.value(), fmt::format("{}.{}", path_, at.key())));
  }
  return fields;
}

std::optional<bool> Field::boolean() const {
  if (!*this) return std::nullopt;
  return expect(Type::boolean).json().get<bool>();
}

std::optional<float> Field::number(float least, float most) const {
  if (!*this) return std::nullopt;
  if (!json().is_number() && !json().is_binary()) refuse("must be of type number");
  const float value = std::strtof(write_json(json()).c_str(), nullptr);
  if (value < least || value > most) refuse(fmt::format("must be from {} to {}", least, most));
  return value;
}

std::optional<std::size_t> Field::count(std::size_t least, std::size_t most) const {
  if (!*this) return std::nullopt;
  const std::string digits = integer_text();
  std::size_t value = std::numeric_limits<std::size_t>::max();
  std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (digits.starts_with('-') || value < least) refuse(fmt::format("must be at least {}", least));
  if (value > most) refuse(fmt::format("must be at most {}", most));
  return value;
}

std::optional<std::uint64_t> Field::integer_modulo_64() const {
  if (!*this) return std::nullopt;
  const std::string text = integer_text();
  const bool negative = text.starts_with('-');
  std::uint64_t value = 0;
  for (const char digit : text.substr(negative ? 1 : 0)) value = value * 10 + (digit - '0');
  return negative ? 0 - value : value;
}

std::string Field::integer_text() const {
  std::string text = json().is_number() || json().is_binary() ? write_json(json()) : "";
  if (text.ends_with(".0")) text.resize(text.size() - 2);
  if (text.empty() || text.find_first_of(".e") != std::string::npos) refuse("must be an integer");
  return text;
}

void Field::refuse(std::string_view complaint, std::string code) const {
  throw ApiError(400, fmt::format("{} {}", path_.empty() ? "the body" : path_, complaint), path_, std::move(code));
}

}  // namespace waste::server
