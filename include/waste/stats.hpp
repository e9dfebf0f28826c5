#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace waste {

struct StageStats {
  std::string name;      ///< predict, fetch, decode, matvec or merge
  double busy_s = 0;     ///< summed over its threads
  double blocked_s = 0;  ///< starved of input, or held back by a full queue
  std::size_t peak_queue = 0;
  std::size_t queue = 0;        ///< its length now
  std::size_t queue_limit = 0;  ///< 0 if the stage has no queue
};

/// Counted since opening.
struct PipelineStats {
  std::uint64_t experts_hit = 0;         ///< cached before any hint
  std::uint64_t experts_prefetched = 0;  ///< hinted, then used
  std::uint64_t experts_missed = 0;      ///< read on demand
  std::uint64_t prefetch_wasted = 0;     ///< read for a hint and not used by the hinted layer
  std::uint64_t bytes_read = 0;
  std::uint64_t reads_retried = 0;
  double io_wait_s = 0;                      ///< time with nothing to compute because a read was unfinished
  std::vector<double> prediction_precision;  ///< share of predicted experts then chosen, at distance 1, 2, …
  std::uint64_t cache_bytes = 0;             ///< the cache's present capacity, which memory pressure lowers
  std::vector<StageStats> stages;

  std::string io_backend;
  bool direct_io = false;
  std::string isa;
  std::size_t threads = 0;
};

/// Counted since opening, over all sessions.
struct Stats {
  std::uint64_t prefill_tokens = 0;  ///< prompt positions computed
  std::uint64_t reused_tokens = 0;   ///< prompt positions that needed no computing
  std::uint64_t tokens = 0;          ///< tokens generated
  std::uint64_t decode_tokens = 0;   ///< generated tokens passed through the model; a reply's last one waits
  std::uint64_t decode_steps = 0;    ///< fewer than decode_tokens where sessions shared steps, or guesses held
  double prefill_s = 0;
  double decode_s = 0;
  std::uint64_t budget_bytes = 0;
  std::uint64_t peak_rss_bytes = 0;  ///< of the whole process
  PipelineStats pipeline;
  std::uint64_t drafted_tokens = 0;   ///< guessed ahead and checked: see EngineOptions::draft
  std::uint64_t accepted_tokens = 0;  ///< those that were right
  std::uint64_t rss_bytes = 0;        ///< of the whole process, now
};

}  // namespace waste
