#include "container/manifest_section.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "support/fail.hpp"

namespace waste::container {
namespace {

constexpr std::size_t max_name_bytes = 255;

}  // namespace

bool is_plain_name(std::string_view name) {
  return name.size() <= max_name_bytes &&
         std::ranges::none_of(name, [](unsigned char c) { return c < 32 || c == 127; });
}

void Section::refuse(std::string_view key, std::string_view fault) const {
  fail(ErrorCode::bad_file, "{}: {}{} {}", source_, path_, key, fault);
}

void Section::allow_only(std::initializer_list<std::string_view> keys) const {
  if (!object_.is_object()) return;
  for (const auto& item : object_.items()) {
    if (std::ranges::count(keys, item.key()) > 0) continue;
    fail(ErrorCode::unsupported, "{}: {}{} is from a later release; upgrade waste-pipe", source_, path_,
         is_plain_name(item.key()) ? item.key() : "a key");
  }
}

const Json& Section::member(const char* key) const {
  static const Json absent;
  const auto found = object_.find(key);
  return found == object_.end() ? absent : *found;
}

std::optional<std::uint64_t> Section::number(const char* key, std::uint64_t least, std::uint64_t most) const {
  const Json& value = member(key);
  if (value.is_null()) return std::nullopt;
  if (!value.is_number()) refuse(key, "is not a number");
  const auto real = value.get<double>();  // exact within every range that is asked for
  if (real < static_cast<double>(least) || real > static_cast<double>(most) || real != std::floor(real)) {
    refuse(key, fmt::format("is {}; it must be a whole number from {} to {}", real, least, most));
  }
  return static_cast<std::uint64_t>(real);
}

std::uint64_t Section::required_number(const char* key, std::uint64_t least, std::uint64_t most) const {
  const auto value = number(key, least, most);
  if (!value) refuse(key, "is missing");
  return *value;
}

std::optional<std::uint32_t> Section::checksum(const char* key, bool required) const {
  return required ? required_number(key, 0, UINT32_MAX) : number(key, 0, UINT32_MAX);
}

std::string Section::name(const char* key) const {
  const Json& value = member(key);
  if (value.is_null()) return {};
  if (!value.is_string()) refuse(key, "is not text");
  if (!is_plain_name(value.get_ref<const std::string&>())) {
    refuse(key, fmt::format("is longer than {} bytes or holds a control character", max_name_bytes));
  }
  return value.get<std::string>();
}

}  // namespace waste::container
