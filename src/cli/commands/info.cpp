#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/commands/command.hpp"
#include "cli/commands/version.hpp"
#include "cli/flags/engine_flags.hpp"
#include "support/sizes.hpp"

namespace waste::cli {
namespace {

std::string format_parameters(std::uint64_t count) {
  const auto value = static_cast<double>(count);
  if (value >= 1e12) return fmt::format("{:.2f} trillion", value / 1e12);
  if (value >= 1e9) return fmt::format("{:.1f} billion", value / 1e9);
  return fmt::format("{:.1f} million", value / 1e6);
}

Json info_json(const ModelInfo& info, const MemoryPlan& memory) {
  Json json;
  json["engine"] = version_line();
  json["arch"] = info.architecture;
  json["layers"] = info.layers;
  json["experts"] = info.experts;
  json["top_k"] = info.top_k;
  json["hidden"] = info.hidden;
  json["vocab"] = info.vocab;
  json["trained_ctx"] = info.trained_context;
  json["vision"] = info.has_vision;
  json["params_total"] = info.params_total;
  json["params_active"] = info.params_active;
  json["quantization"] = info.quantization;
  json["record_bytes"] = info.record_bytes;
  json["expert_bytes"] = info.expert_bytes;
  json["expert_cache_bytes"] = memory.expert_cache_bytes;
  return json;
}

void print_info(const ModelInfo& info, const MemoryPlan& memory, Console& console) {
  const auto row = [&](std::string_view name, const auto& value) {
    console.print(fmt::format("{:<14}{}\n", name, value));
  };
  row("architecture", info.architecture + (info.has_vision ? ", with a vision tower" : ""));
  row("layers", info.layers);
  row("experts", fmt::format("{} a layer, {} used by a token", info.experts, info.top_k));
  row("hidden", info.hidden);
  row("vocabulary", info.vocab);
  if (info.trained_context > 0) row("trained on", fmt::format("{} positions", info.trained_context));
  row("parameters",
      fmt::format("{}, {} active", format_parameters(info.params_total), format_parameters(info.params_active)));
  row("quantization", info.quantization);
  row("trunk", format_size(memory.trunk_bytes));
  row("on disk", fmt::format("{} of experts, {} each", format_size(info.expert_bytes), format_size(info.record_bytes)));
  row("expert cache", format_size(memory.expert_cache_bytes));
}

class InfoCommand final : public Command {
  void declare(Flags& flags) override {
    engine_.declare_for_planning(flags);
    flags.add_switch("--json", "Print one JSON object", json_);
  }

  void run(Console& console) override {
    const ModelInfo info = describe(engine_.model);
    const MemoryPlan memory = plan(engine_.model, engine_.resolve(console));
    check_budget(memory);
    if (json_) return console.print_json(info_json(info, memory));
    print_info(info, memory, console);
  }

  EngineFlags engine_;
  bool json_ = false;
};

}  // namespace

CommandEntry info_command() { return command_entry<InfoCommand>("info", "Describe a container"); }

}  // namespace waste::cli
