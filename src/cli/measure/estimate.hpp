#pragma once
// How fast a model will generate, from its shapes and this machine's rates.

#include <cstdint>

#include "cli/measure/workbench.hpp"
#include "engine/load/description.hpp"
#include "waste/model.hpp"

namespace waste::measure {

/// The share of a token's experts found in a cache. Both sizes are in tokens' worth of experts.
double expected_hit_rate(double cache_tokens, double model_tokens);

/// The bytes of weights that one token passes through.
std::uint64_t token_bytes(const MemoryPlan& memory);

/// A workbench that suits the model: beyond the caches if a token's weights are, and inside the budget.
Workbench workbench_for(const ModelInfo& info, const MemoryPlan& memory, const PipelineOptions& options);

/// A token's products with every weight in RAM.
double compute_seconds(const engine::Description& description, Workbench& workbench);

struct Estimate {
  double hit_rate = 0;
  double read_bytes = 0;  ///< for each token, a streamed trunk included
  double compute_s = 0;
  double disk_s = 0;
  double tokens_per_s = 0;
};

/// For a short context, once the cache has filled. A disk rate of 0 stands for an unknown one, and costs nothing.
Estimate estimate_speed(const ModelInfo& info, const MemoryPlan& memory, double compute_s, double disk_bytes_per_s,
                        bool serial);

}  // namespace waste::measure
