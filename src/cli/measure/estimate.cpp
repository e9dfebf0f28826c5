#include "cli/measure/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace waste::measure {
namespace {

constexpr std::size_t estimate_passes = 3;
/// The share of the shorter of computing and reading that the pipeline fails to hide behind the longer.
constexpr double unhidden_share = 0.5;

}  // namespace

/// Routing at random would miss in proportion to what is not cached. The second factor is what real routing saves
/// under our policy, fitted to Kimi-Linear's for caches of 0.5 to 13 tokens.
double expected_hit_rate(double cache_tokens, double model_tokens) {
  if (cache_tokens >= model_tokens) return 1;
  const double missed = (1 - cache_tokens / model_tokens) * std::pow(1 + 1.5 * cache_tokens, -0.42);
  return std::min(cache_tokens, 1 - missed);
}

std::uint64_t token_bytes(const MemoryPlan& memory) { return memory.trunk_bytes + memory.token_expert_bytes; }

Workbench workbench_for(const ModelInfo& info, const MemoryPlan& memory, const PipelineOptions& options) {
  const std::uint64_t most_bytes = std::min(token_bytes(memory), memory.budget_bytes / 2);
  return {options,
          std::max<std::uint64_t>(info.record_bytes, uncached_bytes(engine::choose_threads(options), most_bytes))};
}

double compute_seconds(const engine::Description& description, Workbench& workbench) {
  std::map<kernels::TrunkFormat, double> trunk_bytes;
  for (const model::Matrix& matrix : description.network().weights().matrices()) {
    if (matrix.access == model::Matrix::Access::by_row) continue;
    const kernels::RowFormat& row = matrix.stored.row;
    trunk_bytes[row.format] += static_cast<double>(matrix.rows() * (row.code_bytes() + row.scale_bytes()));
  }
  const pipeline::Shape experts = description.expert_shape();
  const auto expert_weights =
      static_cast<double>(experts.bank_experts.size() * experts.top_k * 3 * experts.width * experts.intermediate);

  return median_of(estimate_passes, [&] {
    double seconds = 0;
    for (const auto& [format, bytes] : trunk_bytes) {
      seconds += bytes / (format == kernels::TrunkFormat::f32 ? workbench.read_bytes_per_s()
                                                              : workbench.trunk_matvec_bytes_per_s(format));
    }
    if (expert_weights == 0) return seconds;
    return seconds + expert_weights /
                         workbench.expert_matvec_weights_per_s(experts.format, {experts.width, experts.intermediate});
  });
}

Estimate estimate_speed(const ModelInfo& info, const MemoryPlan& memory, double compute_s, double disk_bytes_per_s,
                        bool serial) {
  const auto token = static_cast<double>(std::max<std::uint64_t>(1, memory.token_expert_bytes));
  Estimate estimate{.compute_s = compute_s};
  estimate.hit_rate = expected_hit_rate(static_cast<double>(memory.expert_cache_bytes) / token,
                                        static_cast<double>(info.expert_bytes) / token);
  estimate.read_bytes = (1 - estimate.hit_rate) * token + static_cast<double>(memory.streamed_trunk_bytes);
  estimate.disk_s = disk_bytes_per_s > 0 ? estimate.read_bytes / disk_bytes_per_s : 0;
  const auto [shorter, longer] = std::minmax(estimate.compute_s, estimate.disk_s);
  estimate.tokens_per_s = 1 / (longer + (serial ? 1 : unhidden_share) * shorter);
  return estimate;
}

}  // namespace waste::measure
