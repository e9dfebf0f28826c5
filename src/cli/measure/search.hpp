#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "cli/measure/tuning.hpp"

namespace waste::measure {

/// The changes worth trying from the defaults, the likeliest to matter first.
std::vector<Tuning> candidate_changes(std::size_t top_k, std::size_t cores, std::size_t cpus);

struct Search {
  std::vector<Tuning> changes;
  /// Tokens a second with these settings.
  std::function<double(const Tuning&)> trial;
  /// Whether this many more trials fit in the time left.
  std::function<bool(std::size_t trials)> has_time;
  /// Told each change's speed relative to the best settings so far.
  std::function<void(const Tuning& change, double ratio, bool kept)> on_verdict;
};

struct SearchResult {
  Tuning best;
  std::size_t untried = 0;
};

/// Runs each change between two runs of the best settings so far, so that a machine that drifts favours neither.
/// Keeps it only if it clearly beats both neighbours several times running.
SearchResult search_settings(const Search& search);

}  // namespace waste::measure
