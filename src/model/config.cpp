#include "model/config.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>

#include "support/fail.hpp"

namespace waste::model {
namespace {

std::optional<std::size_t> whole_number(const Json& value) {
  if (!value.is_number()) return std::nullopt;
  const auto number = value.get<double>();
  if (number < 0 || number > 0x1p53 || number != std::floor(number)) return std::nullopt;
  return static_cast<std::size_t>(number);
}

bool is_float(const Json& value) { return value.is_number() && std::abs(value.get<double>()) <= 1e30; }

/// A list's elements, or a lone value as a list of one.
std::span<const Json> elements(const Json* value) {
  if (value == nullptr) return {};
  return value->is_array() ? std::span(value->get_ref<const Json::array_t&>()) : std::span(value, 1);
}

std::string excerpt(const Json* value) {
  return value != nullptr ? value->dump(-1, ' ', true).substr(0, 80) : "missing";
}

}  // namespace

Config::Config(const Json& json, std::string_view source)
    : json_(&json), source_(source), read_(std::make_shared<std::set<const Json*>>()) {
  if (!json.is_object()) fail(ErrorCode::bad_file, "{} must hold a JSON object", source);
}

const Json* Config::find(std::string_view key) const {
  if (json_ == nullptr) return nullptr;
  const auto found = json_->find(std::string(key));
  return found == json_->end() || found->is_null() ? nullptr : &*found;
}

const Json* Config::read(std::string_view key) const { return *read_->insert(find(key)).first; }

void Config::wrong(std::string_view key, std::string_view expected) const {
  fail(ErrorCode::bad_file, "{}: {}{} is {} but must be {}", source_, path_, key, excerpt(find(key)), expected);
}

bool Config::has(std::string_view key) const { return find(key) != nullptr; }

bool Config::is_null(std::string_view key) const {
  return json_ != nullptr && json_->contains(std::string(key)) && !has(key);
}

std::string_view Config::either(std::initializer_list<std::string_view> keys) const {
  const auto* first = std::ranges::find_if(keys, [&](std::string_view key) { return has(key); });
  if (first == keys.end()) return *keys.begin();
  for (const std::string_view key : keys) {
    if (const Json* value = read(key); value != nullptr && *value != *find(*first)) {
      refuse(fmt::format("{0}{1} is {2} but {0}{3}, its other name, is {4}", path_, *first, excerpt(find(*first)), key,
                         excerpt(value)));
    }
  }
  return *first;
}

Config Config::child(std::string_view key) const {
  Config child = *this;
  child.json_ = read(key);
  if (child.json_ != nullptr && !child.json_->is_object()) wrong(key, "an object");
  // A flattened config keeps what was the file's top level under _outer.
  if (key != "_outer") child.path_ += fmt::format("{}.", key);
  return child;
}

std::size_t Config::count(std::string_view key, std::size_t low, std::size_t high, std::size_t fallback) const {
  const Json* value = read(key);
  const std::optional<std::size_t> number = value != nullptr ? whole_number(*value) : fallback;
  if (!number || *number < low || *number > high) wrong(key, fmt::format("a whole number from {} to {}", low, high));
  return *number;
}

std::set<std::size_t> Config::count_set(std::string_view key) const {
  std::set<std::size_t> numbers;
  for (const Json& element : elements(read(key))) {
    const auto number = whole_number(element);
    if (!number) wrong(key, "a list of whole numbers");
    numbers.insert(*number);
  }
  return numbers;
}

std::vector<std::size_t> Config::token_ids(std::string_view key) const {
  std::vector<std::size_t> ids;
  for (const Json& element : elements(read(key))) {
    if (element.is_number() && element.get<double>() < 0) continue;
    const auto id = whole_number(element);
    if (!id) wrong(key, "a token id or a list of them");
    ids.push_back(*id);
  }
  return ids;
}

float Config::number(std::string_view key, float fallback) const {
  const Json* value = read(key);
  if (value == nullptr) return fallback;
  if (!is_float(*value)) wrong(key, "a number between -1e30 and 1e30");
  return value->get<float>();
}

std::vector<float> Config::numbers(std::string_view key) const {
  std::vector<float> values;
  for (const Json& element : elements(read(key))) {
    if (!is_float(element)) wrong(key, "a list of numbers");
    values.push_back(element.get<float>());
  }
  return values;
}

float Config::positive(std::string_view key, float fallback) const {
  const Json* value = read(key);
  if (value == nullptr) return fallback;
  if (!is_float(*value) || value->get<float>() <= 0) wrong(key, "a number above 0 and up to 1e30");
  return value->get<float>();
}

bool Config::flag(std::string_view key, bool fallback) const {
  const Json* value = read(key);
  if (value == nullptr) return fallback;
  if (!value->is_boolean() && *value != 0 && *value != 1) wrong(key, "true or false");
  return *value == true || *value == 1;
}

std::string Config::text(std::string_view key, std::string_view fallback) const {
  const Json* value = read(key);
  if (value == nullptr) return std::string(fallback);
  if (!value->is_string()) wrong(key, "a string");
  return value->get<std::string>();
}

std::vector<std::string> Config::texts(std::string_view key) const {
  std::vector<std::string> strings;
  for (const Json& element : elements(read(key))) {
    if (!element.is_string()) wrong(key, "a list of strings");
    strings.push_back(element.get<std::string>());
  }
  return strings;
}

void Config::require(std::string_view key, std::string_view expected) const {
  if (const Json* value = read(key); value != nullptr && *value != Json::parse(expected)) {
    refuse(fmt::format("{}{} is {}, and only {} is supported", path_, key, excerpt(value), expected));
  }
}

void Config::ignore(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) read(key);
}

std::vector<std::string> Config::unread() const {
  std::vector<std::string> keys;
  if (json_ == nullptr) return keys;
  for (const auto& [key, value] : json_->items()) {
    if (!value.is_null() && !read_->contains(&value)) keys.push_back(key);
  }
  return keys;
}

std::size_t Config::product(std::size_t heads, std::size_t width) const {
  if (heads * width >= std::size_t{1} << 31) {
    fail(ErrorCode::bad_file, "{}: {} heads of width {} are too wide", source_, heads, width);
  }
  return heads * width;
}

void Config::refuse(std::string_view cause) const { fail(ErrorCode::unsupported, "{}: {}", source_, cause); }

void Config::refuse_key(std::string_view key) const {
  const Json name(key);
  const std::string quoted = excerpt(&name);  // the key may be the file's own
  refuse(fmt::format("{}{} is {}, which is not supported", path_, quoted.substr(1, quoted.size() - 2),
                     excerpt(find(key))));
}

}  // namespace waste::model
