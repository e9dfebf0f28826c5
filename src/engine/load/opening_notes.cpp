#include "engine/load/opening_notes.hpp"

#include <fmt/format.h>

#include "model/state.hpp"
#include "support/sizes.hpp"

namespace waste::engine {

std::vector<std::string> opening_notes(const EngineOptions& options, const ModelInfo& info, const MemoryPlan& plan,
                                       const model::StateShape& state, bool has_direct_io) {
  std::vector<std::string> notes;
  if (info.trained_context > 0 && plan.context > info.trained_context) {
    notes.emplace_back(
        fmt::format("a context of {} is past the {} positions that this model was trained on; expect nonsense there",
                    plan.context, info.trained_context));
  }
  if (options.pipeline.direct_io && info.expert_bytes > 0 && !has_direct_io) {
    notes.emplace_back(
        "the filesystem refuses or ignores direct I/O, so experts are read through its cache, which is outside the "
        "budget");
  }
  if (plan.usable_ram_bytes > 0 && plan.budget_bytes > plan.usable_ram_bytes / 4 * 3) {
    notes.emplace_back(
        fmt::format("a budget of {} is over three quarters of the {} of usable RAM; paging would be far slower than a "
                    "smaller cache",
                    format_size(plan.budget_bytes), format_size(plan.usable_ram_bytes)));
  }
  if (plan.streamed_trunk_bytes > 0) {
    notes.emplace_back(
        fmt::format("{} of the trunk does not fit the budget and is read for every token, which takes {:.2f} s at 2 "
                    "GB/s; a budget of {} would hold it all",
                    format_size(plan.streamed_trunk_bytes), static_cast<double>(plan.streamed_trunk_bytes) / 2e9,
                    format_size(plan.resident_floor_bytes)));
  }
  if (options.snapshots && options.state_dir.empty() &&
      plan.snapshot_bytes < model::State::bytes(state, 1, options.kv_f16)) {
    notes.emplace_back(
        "the budget leaves no room for snapshots, so a prompt that parts from the last one is computed from its start");
  }
  return notes;
}

}  // namespace waste::engine
