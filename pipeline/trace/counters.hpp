#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace waste::pipeline {

enum class Stage { predict, fetch, decode, matvec, merge };
inline constexpr std::array<const char*, 5> stage_names{"predict", "fetch", "decode", "matvec", "merge"};

/// | Stage   | Busy                                 | Blocked                           | Queue                |
/// |---------|--------------------------------------|-----------------------------------|----------------------|
/// | predict | in the predictor                     | never: it drops hints instead     | hints                |
/// | fetch   | a read is in flight                  | a demand lacks a slot or a place  | the fetch queue      |
/// | decode  | checking records, tables and packing | no worker has work: io_wait_s     | the ready queue      |
/// | matvec  | products and activations             | a worker has no work              | experts in progress  |
/// | merge   | summing                              | a result waits for an earlier one | the merge queue      |
struct StageCounters {
  double busy_s = 0;
  double blocked_s = 0;
  std::size_t peak_queue = 0;
};

/// Counted since construction. An expert counts once a layer, however many tokens chose it.
struct Counters {
  std::uint64_t experts_hit = 0;         ///< cached before any hint
  std::uint64_t experts_prefetched = 0;  ///< hinted, then used
  std::uint64_t experts_missed = 0;      ///< read on demand
  std::uint64_t prefetch_wasted = 0;     ///< read for a hint and not used by the hinted layer
  std::uint64_t bytes_read = 0;
  std::uint64_t reads_retried = 0;
  double io_wait_s = 0;
  /// Share of a token's best top_k predictions that it then chose, at distance 1, 2, …; empty before any prediction.
  /// A large batch is judged by its first tokens.
  std::vector<double> prediction_precision;
  std::uint64_t cache_bytes = 0;  ///< the slot limit, in bytes
  bool direct_io = false;         ///< every bank bypasses the page cache
  std::array<StageCounters, stage_names.size()> stages;

  StageCounters& operator[](Stage stage) { return stages[static_cast<std::size_t>(stage)]; }
};

}  // namespace waste::pipeline
