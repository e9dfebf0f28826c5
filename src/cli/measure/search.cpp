#include "cli/measure/search.hpp"

#include <algorithm>
#include <optional>
#include <set>

namespace waste::measure {
namespace {

constexpr std::size_t wins_needed = 3;
constexpr std::size_t runs_for_a_spread = 2;
constexpr double clear_win = 1.02;

/// Nothing if time ran out with the change still winning. `latest` is the incumbent's most recent rate.
std::optional<Verdict> duel(const Search& search, const Tuning& incumbent, const Tuning& change, double& latest) {
  Tuning challenger = change;
  challenger.insert(incumbent.begin(), incumbent.end());
  Verdict verdict{change, {}, {latest}, true};
  while (verdict.rates.size() < (verdict.kept ? wins_needed : runs_for_a_spread)) {
    if (!search.has_time(2)) return verdict.kept ? std::nullopt : std::optional(verdict);
    const double before = latest;
    const double rate = verdict.rates.emplace_back(search.trial(challenger));
    latest = verdict.baseline_rates.emplace_back(search.trial(incumbent));
    verdict.kept = verdict.kept && rate >= clear_win * std::max(before, latest);
  }
  return verdict;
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
    const std::optional<Verdict> verdict = duel(search, result.best, change, latest);
    if (!verdict) break;

    --result.untried;
    search.on_verdict(*verdict);
    if (!verdict->kept) continue;
    for (const auto& [name, value] : change) result.best[name] = value;
    latest = 0;
  }
  return result;
}

}  // namespace waste::measure
