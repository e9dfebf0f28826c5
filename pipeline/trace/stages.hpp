#pragma once

#include <array>
#include <cstddef>

#include "waste/stats.hpp"

namespace waste::pipeline {

/// What StageStats counts for each stage:
/// | Stage   | Busy                                 | Blocked                           | Queue                |
/// |---------|--------------------------------------|-----------------------------------|----------------------|
/// | predict | in the predictor                     | never: it drops hints instead     | hints                |
/// | fetch   | a read is in flight                  | a demand lacks a slot or a place  | the fetch queue      |
/// | decode  | checks, tables, packing, new pages   | no worker has work: io_wait_s     | the ready queue      |
/// | matvec  | products and activations             | a worker has no work              | experts in progress  |
/// | merge   | summing                              | a result waits for an earlier one | the merge queue      |
enum class Stage { predict, fetch, decode, matvec, merge };
inline constexpr std::array<const char*, 5> stage_names{"predict", "fetch", "decode", "matvec", "merge"};

inline const StageStats& stage_in(const PipelineStats& stats, Stage stage) {
  return stats.stages[static_cast<std::size_t>(stage)];
}

}  // namespace waste::pipeline
