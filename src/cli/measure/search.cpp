#include "cli/measure/search.hpp"

#include <algorithm>
#include <optional>
#include <set>

namespace waste::measure {
namespace {

constexpr std::size_t wins_needed = 3;
constexpr double clear_win = 1.02;

/// The challenger's worst ratio, or nothing if time ran out. `latest` is the incumbent's most recent rate.
std::optional<double> duel(const Search& search, const Tuning& incumbent, const Tuning& challenger, double& latest) {
  std::optional<double> worst;
  for (std::size_t round = 0; round < wins_needed; ++round) {
    if (!search.has_time(2)) return std::nullopt;
    const double before = latest;
    const double rate = search.trial(challenger);
    latest = search.trial(incumbent);
    const double ratio = rate / std::max(before, latest);
    worst = std::min(worst.value_or(ratio), ratio);
    if (ratio < clear_win) break;
  }
  return worst;
}

}  // namespace

std::vector<Tuning> candidate_changes(std::size_t top_k, std::size_t cores, std::size_t cpus) {
  std::vector<Tuning> changes{{{"prefetch-distance", 2}}, {{"prefetch-distance", 0}}};
  for (const std::size_t depth : {8, 16, 2}) changes.push_back({{"io-depth", depth}, {"io-threads", depth}});
  for (const std::size_t threads : std::set{cpus, cores - 1, cores / 2}) {
    if (threads != 0 && threads != cores) changes.push_back({{"threads", threads}});
  }
  for (const std::size_t width : std::set{top_k / 2, top_k, top_k + top_k / 2}) {
    if (width != 0) changes.push_back({{"prefetch-width", width}});
  }
  changes.push_back({{"prefetch-distance", 3}});
  for (const std::size_t depth : {16, 256}) changes.push_back({{"ready-queue", depth}, {"merge-queue", depth}});
  changes.push_back({{"fetch-queue", 64}});
  return changes;
}

SearchResult search_settings(const Search& search) {
  SearchResult result{.untried = search.changes.size()};
  double latest = 0;
  for (const Tuning& change : search.changes) {
    if (latest == 0 && search.has_time(3)) latest = search.trial(result.best);
    if (latest == 0) break;
    Tuning challenger = change;
    challenger.insert(result.best.begin(), result.best.end());
    const std::optional<double> ratio = duel(search, result.best, challenger, latest);
    if (!ratio) break;

    --result.untried;
    search.on_verdict(change, *ratio, *ratio >= clear_win);
    if (*ratio < clear_win) continue;
    result.best = challenger;
    latest = 0;
  }
  return result;
}

}  // namespace waste::measure
