#include "support/spelling.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <vector>

#include "support/strings.hpp"

namespace waste {
namespace {

/// In lower case, without the marks that people put between words in different ways.
std::string bare_letters(std::string_view word) {
  std::string letters = ascii_lower(word);
  std::erase_if(letters, [](char c) { return c == '-' || c == '_' || c == ':' || c == ' '; });
  return letters;
}

/// Insertions, deletions, replacements and swaps of neighbours.
std::size_t slips_between(std::string_view a, std::string_view b) {
  std::vector cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] =
          std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost.back().back();
}

/// As ctx for context, and ls for list.
bool abbreviates(std::string_view brief, std::string_view full) {
  if (brief.size() < 2 || !full.starts_with(brief.front())) return false;
  for (const char c : full) {
    if (brief.starts_with(c)) brief.remove_prefix(1);
  }
  return brief.empty();
}

/// Lower is likelier.
std::optional<std::size_t> remoteness(std::string_view typed, std::string_view candidate) {
  const std::size_t slips = slips_between(typed, candidate);
  const auto [shorter, longer] =
      typed.size() < candidate.size() ? std::pair(typed, candidate) : std::pair(candidate, typed);
  if (slips == 0 || (slips == 1 && shorter.size() >= 3)) return slips;
  if (shorter.size() >= 3 && longer.starts_with(shorter)) return 2;
  if (slips == 2 && shorter.size() >= 5) return 3;
  if (shorter.size() >= 3 && longer.find(shorter) != std::string_view::npos) return 4;
  if (longer.size() <= 3 * shorter.size() && abbreviates(shorter, longer)) return 5;
  return std::nullopt;
}

}  // namespace

std::string did_you_mean(std::string_view typed, std::span<const std::string> candidates) {
  constexpr std::size_t longest_word = 100;
  constexpr std::size_t most_named = 4;
  if (typed.size() > longest_word) return {};
  std::map<std::size_t, std::vector<std::string_view>> ranked;
  for (const std::string& candidate : candidates) {
    const auto rank = remoteness(bare_letters(typed), bare_letters(candidate));
    if (rank && std::ranges::count(ranked[*rank], candidate) == 0) ranked[*rank].emplace_back(candidate);
  }
  if (ranked.empty()) return {};
  std::vector<std::string_view>& best = ranked.begin()->second;
  best.resize(std::min(best.size(), most_named));
  return fmt::format("; did you mean {}?", fmt::join(best, " or "));
}

}  // namespace waste
