#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/commands/command.hpp"
#include "cli/commands/speed_estimate.hpp"
#include "cli/flags/engine_flags.hpp"
#include "cli/flags/format_flags.hpp"
#include "cli/flags/user_settings.hpp"
#include "store/prospect.hpp"
#include "support/sizes.hpp"

namespace waste::cli {
namespace {

bool is_below_floor(const MemoryPlan& memory) { return memory.budget_bytes < memory.floor_bytes; }

Json plan_json(const store::Prospect& prospect, const MemoryPlan& memory) {
  const ModelInfo info = prospect.info();
  Json json;
  json["quantization"] = info.quantization;
  json["download_bytes"] = prospect.download_bytes();
  json["container_bytes"] = prospect.container_bytes();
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

void print_plan(const store::Prospect& prospect, const MemoryPlan& memory, Console& console) {
  const ModelInfo info = prospect.info();
  const auto row = [&](std::string_view name, std::uint64_t bytes, const std::string& remark = "") {
    console.print(fmt::format("{:<16}{:>11}{}{}\n", name, format_size(bytes), remark.empty() ? "" : "  ", remark));
  };
  const std::string trained = info.trained_context > 0 ? fmt::format(" (trained on {})", info.trained_context) : "";
  console.print(fmt::format("{}, {}, context {}{}\n\n", info.architecture, info.quantization, memory.context, trained));
  if (!prospect.width_cost().empty()) console.print(fmt::format("These widths cost {}.\n\n", prospect.width_cost()));
  if (prospect.download_bytes() > 0) {
    row("download", prospect.download_bytes(),
        prospect.is_ready_made() ? "a ready-made container" : "the published weights, which are not kept");
  }
  row("container", prospect.container_bytes(), "on disk");
  row("trunk", memory.trunk_bytes);
  row("experts", info.expert_bytes, fmt::format("on disk; a token uses {}", format_size(memory.token_expert_bytes)));
  row("state", memory.state_bytes, memory.context_bytes == 0 ? "at full context" : "set aside");
  if (memory.context_bytes != 0) row("more state", memory.context_bytes, "taken from the cache as the context fills");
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
    flags_ = &flags;
    engine_.declare_for_planning(flags, "A container, a checkpoint, or its config.json");
    format_.declare(flags, "a container's own, or by the model's size", "likewise");
    speed_.declare(flags);
    flags.add_switch("--json", "Print one JSON object", json_);
  }

  void run(Console& console) override {
    const store::Prospect prospect = foresee(console);
    if (!prospect.obstacle().empty()) console.warn(prospect.obstacle());
    const EngineOptions options = engine_.resolve(console);
    const MemoryPlan memory = prospect.plan(options);
    warn_of_budget(options, memory, console);
    speed_.measure(prospect.description(), prospect.plan_within_ram(options), options.pipeline, console);
    if (json_) {
      Json json = plan_json(prospect, memory);
      speed_.add_to(json);
      console.print_json(json);
    } else {
      print_plan(prospect, memory, console);
      speed_.print(console);
    }
    check_budget(memory);
  }

  store::Prospect foresee(Console& console) {
    std::error_code absent;
    const auto model = exists(engine_.model, absent) ? std::nullopt : store::parse_model_name(engine_.model.string());
    if (!model) return store::Prospect::of_path(engine_.model, format_.widths());
    store::Prospect prospect = store::Prospect::of_model(*model, format_.widths());
    const std::filesystem::path directory =
        flags_->typed("--disk") ? flags_->find("--disk")->values.back() : open_store(*flags_).directory().string();
    speed_.assume_directory(directory);
    if (const std::uint64_t room = store::free_bytes(directory); prospect.container_bytes() > room) {
      console.warn(fmt::format("the container takes {} but the drive of {} has {} free; --store DIR chooses another",
                               format_size(prospect.container_bytes()), directory.string(), format_size(room)));
    }
    return prospect;
  }

  static void warn_of_budget(const EngineOptions& options, const MemoryPlan& memory, Console& console) {
    const std::uint64_t usable = memory.usable_ram_bytes;
    if (usable == 0 || options.budget_bytes <= usable / 4 * 3) return;
    const bool exceeds = options.budget_bytes > usable;
    console.warn(fmt::format("a budget of {} is {} this machine's {} of usable RAM; {}",
                             format_size(options.budget_bytes), exceeds ? "more than" : "over three quarters of",
                             format_size(usable),
                             exceeds ? "the plan is for a larger machine, and the speed is for the default budget"
                                     : "paging would be far slower than a smaller cache"));
  }

  const Flags* flags_ = nullptr;
  FormatFlags format_;
  EngineFlags engine_;
  SpeedEstimate speed_;
  bool json_ = false;
};

}  // namespace

CommandEntry plan_command() {
  return command_entry<PlanCommand>("plan", "Show what a model needs and how fast it will be, without downloading it");
}

}  // namespace waste::cli
