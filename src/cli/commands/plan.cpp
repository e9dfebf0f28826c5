#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/commands/command.hpp"
#include "cli/commands/plan_source.hpp"
#include "cli/commands/speed_estimate.hpp"
#include "cli/flags/engine_flags.hpp"
#include "support/sizes.hpp"

namespace waste::cli {
namespace {

bool is_below_floor(const MemoryPlan& memory) { return memory.budget_bytes < memory.floor_bytes; }

Json plan_json(const ModelInfo& info, const MemoryPlan& memory) {
  Json json;
  json["ctx"] = memory.context;
  json["trained_ctx"] = info.trained_context;
  json["batch"] = memory.batch;
  json["trunk_bytes"] = memory.trunk_bytes;
  json["streamed_trunk_bytes"] = memory.streamed_trunk_bytes;
  json["state_bytes"] = memory.state_bytes;
  json["scratch_bytes"] = memory.scratch_bytes;
  json["snapshot_bytes"] = memory.snapshot_bytes;
  json["min_expert_cache"] = memory.min_expert_cache_bytes;
  json["floor_bytes"] = memory.floor_bytes;
  json["resident_floor_bytes"] = memory.resident_floor_bytes;
  json["recommended_bytes"] = memory.recommended_bytes;
  json["physical_ram_bytes"] = memory.physical_ram_bytes;
  json["usable_ram_bytes"] = memory.usable_ram_bytes;
  json["budget_bytes"] = memory.budget_bytes;
  json["expert_cache_bytes"] = is_below_floor(memory) ? Json(-1) : Json(memory.expert_cache_bytes);
  json["expert_bytes"] = info.expert_bytes;
  json["token_expert_bytes"] = memory.token_expert_bytes;
  if (info.has_vision) json["vision_bytes"] = memory.vision_bytes;
  return json;
}

void print_plan(const ModelInfo& info, const MemoryPlan& memory, Console& console) {
  const auto row = [&](std::string_view name, std::uint64_t bytes, const std::string& remark = "") {
    console.print(fmt::format("{:<16}{:>11}{}{}\n", name, format_size(bytes), remark.empty() ? "" : "  ", remark));
  };
  const std::string trained = info.trained_context > 0 ? fmt::format(" (trained on {})", info.trained_context) : "";
  console.print(fmt::format("{}, {}, context {}{}\n\n", info.architecture, info.quantization, memory.context, trained));
  row("trunk", memory.trunk_bytes);
  row("experts", info.expert_bytes, fmt::format("on disk; a token uses {}", format_size(memory.token_expert_bytes)));
  row("state", memory.state_bytes, "at full context");
  row("scratch", memory.scratch_bytes, fmt::format("for batches of {}", memory.batch));
  if (memory.snapshot_bytes != 0) row("snapshots", memory.snapshot_bytes);
  row("minimum cache", memory.min_expert_cache_bytes);
  if (memory.vision_bytes != 0) row("vision", memory.vision_bytes, "borrowed while an image is encoded");
  console.print("\n");
  row("floor", memory.floor_bytes, "the smallest budget; the trunk streams from disk too");
  row("resident floor", memory.resident_floor_bytes, "keeps the whole trunk in memory");
  row("recommended", memory.recommended_bytes, "also caches three tokens' experts");
  if (memory.usable_ram_bytes != 0) row("this machine", memory.usable_ram_bytes);
  if (is_below_floor(memory)) return;
  console.print("\n");
  row("budget", memory.budget_bytes);
  row("expert cache", memory.expert_cache_bytes);
  if (memory.streamed_trunk_bytes != 0) row("streamed trunk", memory.streamed_trunk_bytes, "read for every token");
}

class PlanCommand final : public Command {
  void declare(Flags& flags) override {
    engine_.declare_for_planning(flags, "A container, a checkpoint, its config.json, or hf:OWNER/NAME");
    speed_.declare(flags);
    flags.add_switch("--json", "Print one JSON object", json_);
  }

  void run(Console& console) override {
    engine_.model = plannable_path(engine_.model);
    const EngineOptions options = engine_.resolve(console);
    const ModelInfo info = describe(engine_.model);
    const MemoryPlan memory = plan(engine_.model, options);
    speed_.measure(engine_.model, memory, options.pipeline, console);
    if (json_) {
      Json json = plan_json(info, memory);
      speed_.add_to(json);
      console.print_json(json);
    } else {
      print_plan(info, memory, console);
      speed_.print(console);
    }
    check_budget(memory);
  }

  EngineFlags engine_;
  SpeedEstimate speed_;
  bool json_ = false;
};

}  // namespace

CommandEntry plan_command() {
  return command_entry<PlanCommand>("plan", "Show what a model needs of memory, without loading or downloading it");
}

}  // namespace waste::cli
