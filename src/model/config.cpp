#include "model/config.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "support/fail.hpp"

namespace waste::model {
namespace {

std::optional<std::size_t> whole_number(const Json& value) {
  if (!value.is_number()) return std::nullopt;
  const auto number = value.get<double>();
  if (number < 0 || number > 0x1p53 || number != std::floor(number)) return std::nullopt;
  return static_cast<std::size_t>(number);
}

std::string excerpt(const Json& value) { return value.dump(-1, ' ', true).substr(0, 80); }

}  // namespace

Config::Config(const Json& json, std::string_view source) : json_(&json), source_(source) {}

const Json* Config::find(std::string_view key) const {
  if (json_ == nullptr) return nullptr;
  const auto found = json_->find(std::string(key));
  return found == json_->end() || found->is_null() ? nullptr : &*found;
}

bool Config::has(std::string_view key) const { return find(key) != nullptr; }

Config Config::child(std::string_view key) const {
  Config child = *this;
  child.json_ = find(key);
  return child;
}

std::size_t Config::count(std::string_view key, std::size_t low, std::size_t high, std::size_t fallback) const {
  const Json* value = find(key);
  const bool present = value != nullptr && value->is_number();
  const std::optional<std::size_t> number = present ? whole_number(*value) : fallback;
  if (!number || *number < low || *number > high) {
    fail(ErrorCode::bad_file, "{}: {} is {} but must be a whole number from {} to {}", source_, key,
         value != nullptr ? excerpt(*value) : "missing", low, high);
  }
  return *number;
}

std::vector<std::size_t> Config::counts(std::string_view key) const {
  std::vector<std::size_t> numbers;
  if (const Json* value = find(key)) {
    for (const Json& element : *value) {
      if (const auto number = whole_number(element)) numbers.push_back(*number);
    }
  }
  return numbers;
}

float Config::number(std::string_view key, float fallback) const {
  const Json* value = find(key);
  if (value == nullptr || !value->is_number()) return fallback;
  if (std::abs(value->get<double>()) > 1e30) fail(ErrorCode::bad_file, "{}: {} is too large", source_, key);
  return value->get<float>();
}

float Config::positive(std::string_view key, float fallback) const {
  const float value = number(key, fallback);
  if (value <= 0) fail(ErrorCode::bad_file, "{}: {} is {} but must be above 0", source_, key, value);
  return value;
}

bool Config::flag(std::string_view key, bool fallback) const {
  const Json* value = find(key);
  if (value == nullptr) return fallback;
  if (value->is_number()) return value->get<double>() != 0;
  if (!value->is_boolean()) {
    fail(ErrorCode::bad_file, "{}: {} is {} but must be true or false", source_, key, excerpt(*value));
  }
  return value->get<bool>();
}

std::string Config::text(std::string_view key, std::string_view fallback) const {
  const Json* value = find(key);
  if (value != nullptr && value->is_array() && !value->empty()) value = &value->front();
  return value != nullptr && value->is_string() ? value->get<std::string>() : std::string(fallback);
}

void Config::require(std::string_view key, std::string_view expected) const {
  if (const Json* value = find(key); value != nullptr && *value != Json::parse(expected)) {
    refuse(fmt::format("{} is {}, and only {} is supported", key, excerpt(*value), expected));
  }
}

std::size_t Config::product(std::size_t heads, std::size_t width) const {
  if (heads * width >= std::size_t{1} << 31) {
    fail(ErrorCode::bad_file, "{}: {} heads of width {} are too wide", source_, heads, width);
  }
  return heads * width;
}

void Config::refuse(std::string_view cause) const { fail(ErrorCode::unsupported, "{}: {}", source_, cause); }

}  // namespace waste::model
