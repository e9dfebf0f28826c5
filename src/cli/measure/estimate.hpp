#pragma once
// How fast a model will run, from its shapes and this machine's rates.

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "cli/measure/disk.hpp"
#include "cli/measure/workbench.hpp"
#include "engine/load/description.hpp"
#include "waste/model.hpp"

namespace waste::measure {

/// How much a model returns to the experts that it has just used: 0 for routing at random. The first is fitted to
/// Kimi-Linear's real routing for caches of 0.5 to 13 tokens, and the second to what synth makes of its shapes.
inline constexpr double trained_locality = 0.42;
inline constexpr double noise_locality = 0.08;

/// The share of a token's experts found in a cache. Both sizes are in tokens' worth of experts.
double expected_hit_rate(double cache_tokens, double model_tokens, double locality = trained_locality);

/// The bytes of weights that one token passes through.
std::uint64_t token_bytes(const MemoryPlan& memory);

/// What the estimate is of: a prompt, and apart from that a first reply to a short one, each from an empty cache.
inline constexpr std::size_t estimated_prompt_tokens = 512;
inline constexpr std::size_t estimated_reply_tokens = 100;

/// Seconds on all the compute threads together, with every weight in RAM.
struct Costs {
  double token_s = 0;         ///< early in the context
  double full_context_s = 0;  ///< what attention adds to that at the context's end
  double prompt_s = 0;        ///< for estimated_prompt_tokens
  double read_byte_s = 0;     ///< to submit and check a byte that is read
  double fresh_byte_s = 0;    ///< for the system to back a byte of the cache
};

struct Estimate {
  double hit_rate = 0;    ///< once the cache has filled
  double read_bytes = 0;  ///< for each token of the reply, a streamed trunk included
  double compute_s = 0;
  double disk_s = 0;
  double tokens_per_s = 0;
  double full_context_tokens_per_s = 0;
  double prompt_tokens_per_s = 0;
};

/// A disk rate of 0 stands for an unknown one, and costs nothing.
Estimate estimate_speed(const ModelInfo& info, const MemoryPlan& memory, const Costs& costs, double disk_bytes_per_s,
                        const PipelineOptions& options, double locality = trained_locality);

/// Times each kernel when a model first needs it, so that further models cost next to nothing.
class Estimator {
 public:
  /// Takes up to `most_bytes` of memory, or one expert's if that is more.
  Estimator(PipelineOptions options, std::uint64_t most_bytes);

  Estimate estimate(const engine::Description& description, const MemoryPlan& memory, const DiskRate& disk);

 private:
  Costs costs(const engine::Description& description, const MemoryPlan& memory);
  void add_trunk(const engine::Description& description, std::size_t batch, Costs& costs);
  void add_experts(const engine::Description& description, std::size_t batch, Costs& costs);
  void add_state(const engine::Description& description, const MemoryPlan& memory, Costs& costs);

  double ram_bytes_per_s();
  double matmul_per_s(kernels::TrunkFormat format, std::size_t tokens);
  /// The median of a few passes, the first time that it is asked for by that name.
  double rate(const std::string& name, pipeline::FunctionRef<double()> pass);

  PipelineOptions options_;
  std::size_t workbench_bytes_;
  std::optional<Workbench> workbench_;
  std::map<std::string, double> rates_;
};

}  // namespace waste::measure
