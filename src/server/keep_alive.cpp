#include "server/keep_alive.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>
#include <utility>

namespace waste::server {

std::optional<KeepAlive> parse_keep_alive(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 5> units{
      {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}}};
  constexpr std::string_view digits = "0123456789.";
  const auto take = [&text](std::size_t length) {
    const std::string_view taken = text.substr(0, length);
    text.remove_prefix(taken.size());
    return taken;
  };
  const bool is_negative = !take(text.starts_with('-') ? 1 : 0).empty();
  KeepAlive total{};
  do {
    const std::string number(take(text.find_first_not_of(digits)));
    const std::string_view name = take(text.find_first_of(digits));
    const auto unit = std::ranges::find_if(units, [&](const auto& each) { return each.first == name; });
    char* end = nullptr;
    const double amount = std::strtod(number.c_str(), &end);
    if (number.empty() || *end != '\0' || unit == units.end()) return std::nullopt;
    total += KeepAlive(amount * unit->second);
  } while (!text.empty());
  return is_negative && total.count() > 0 ? for_ever : std::min(total, for_ever);
}

}  // namespace waste::server
