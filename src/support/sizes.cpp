#include "support/sizes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace waste {

std::optional<std::uint64_t> parse_size(std::string_view text) {
  // Digits are read here because strtod follows the host's locale and accepts signs, exponents and "inf".
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  const auto points = static_cast<std::size_t>(std::ranges::count(number, '.'));
  if (points > 1 || points == number.size()) return std::nullopt;
  double value = 0;
  for (const char digit : number) {
    if (digit != '.') value = value * 10 + (digit - '0');
  }
  if (points == 1) value /= std::pow(10.0, static_cast<double>(number.size() - number.find('.') - 1));

  std::string unit(text.substr(number.size()));
  if (unit.starts_with(' ')) unit.erase(0, 1);
  for (char& letter : unit) letter = static_cast<char>(letter | 0x20);
  if (!unit.empty() && unit != "b") {
    const std::size_t power = std::string_view("kmgt").find(unit[0]);
    const std::string rest = unit.substr(1);
    if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "ib")) return std::nullopt;
    value = std::ldexp(value, 10 * static_cast<int>(power + 1));
  }
  if (!(value < 0x1p63)) return std::nullopt;
  return static_cast<std::uint64_t>(value);
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < kib) return fmt::format("{} bytes", bytes);
  auto value = static_cast<double>(bytes) / 1024;
  const char* prefix = "KMGT";
  for (; value >= 1024 && prefix[1] != '\0'; ++prefix) value /= 1024;
  return fmt::format("{:.1f} {}iB", value, *prefix);
}

}  // namespace waste
