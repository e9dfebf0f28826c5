#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "cli/measure/tuning.hpp"

namespace waste::measure {

/// The changes worth trying from the defaults, the likeliest to matter first.
std::vector<Tuning> candidate_changes(std::size_t top_k, std::size_t cores, std::size_t cpus);

/// Tokens a second in each run of a change, and in the runs of the best settings so far on either side of them.
struct Verdict {
  Tuning change;
  std::vector<double> rates;
  std::vector<double> baseline_rates;
  bool kept = false;
};

struct Search {
  std::vector<Tuning> changes;
  /// Tokens a second with these settings.
  std::function<double(const Tuning&)> trial;
  /// Whether this many more trials fit in the time left.
  std::function<bool(std::size_t trials)> has_time;
  std::function<void(const Verdict&)> on_verdict;
};

struct SearchResult {
  Tuning best;
  std::size_t untried = 0;
};

/// Runs each change between two runs of the best settings so far, so that a machine that drifts favours neither.
/// Keeps it only if it clearly beats both neighbours several times running.
SearchResult search_settings(const Search& search);

}  // namespace waste::measure
