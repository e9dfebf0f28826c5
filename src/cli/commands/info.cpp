#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/commands/command.hpp"
#include "cli/commands/version.hpp"
#include "cli/flags/engine_flags.hpp"
#include "cli/flags/origins.hpp"
#include "cli/flags/saved_tuning.hpp"
#include "cli/flags/settable_flags.hpp"
#include "cli/flags/user_settings.hpp"
#include "cli/models/pulling.hpp"
#include "support/sizes.hpp"
#include "support/strings.hpp"
#include "waste/error.hpp"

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

void print_entry(const store::Entry& entry, Console& console) {
  console.print(fmt::format("{:<14}{}\n{:<14}{}, {}\n", "name", entry.name, "folder", entry.path.string(),
                            format_size(entry.bytes)));
  if (entry.source.empty()) return;
  console.print(
      fmt::format("{:<14}{}{}{}\n", "source", entry.source, entry.commit.empty() ? "" : ", commit ", entry.commit));
}

void print_origins(const std::vector<ValueOrigin>& origins, Console& console) {
  constexpr std::size_t widest_value = 40;
  std::size_t width = 5;
  for (const ValueOrigin& origin : origins) width = std::clamp(origin.value.size(), width, widest_value);
  console.print(fmt::format("\n{:<19}{:<{}}  FROM\n", "SETTING", "VALUE", width));
  for (const ValueOrigin& origin : origins) {
    console.print(fmt::format("{:<19}{:<{}}  {}\n", origin.key, replace_all(origin.value, "\n", "\\n"), width,
                              origin.place.empty() ? origin.from : origin.place));
  }
}

class InfoCommand final : public Command {
  void declare(Flags& flags) override {
    flags_ = &flags;
    engine_.declare_for_planning(flags);
    flags.add_switch("--json", "Print one JSON object", json_);
    // Every other setting too, so that info can be asked about any command line.
    for (const Flag& flag : settable_.all()) {
      if (flags.find(flag.name) == nullptr) flags.all().push_back(flag);
    }
  }

  void run(Console& console) override {
    const ModelInfo info = describe(engine_.model);
    const MemoryPlan memory = plan(engine_.model, resolved_quietly());
    check_budget(memory);
    const std::vector<ValueOrigin> origins = origins_of_values(*flags_, engine_.model, info, memory, console);
    const std::optional<store::Entry> entry = entry_in_store();
    if (json_) {
      Json json = info_json(info, memory);
      if (entry) json["stored"] = entry_json(*entry);
      for (const ValueOrigin& origin : origins) {
        json["settings"][origin.key] = {{"value", origin.value}, {"from", origin.from}, {"place", origin.place}};
      }
      return console.print_json(json);
    }
    if (entry) print_entry(*entry, console);
    print_info(info, memory, console);
    print_origins(origins, console);
  }

  /// The table says what the notes would.
  EngineOptions resolved_quietly() const {
    Console unheard;
    unheard.silence();
    EngineOptions options = engine_.planned();
    apply_saved_tuning(engine_.model, *flags_, options.pipeline, unheard);
    return options;
  }

  std::optional<store::Entry> entry_in_store() const try {
    for (store::Entry& entry : open_store(*flags_).list()) {
      if (std::error_code absent; equivalent(entry.path, engine_.model, absent)) return std::move(entry);
    }
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // A path needs no store.
  }

  const Flags* flags_ = nullptr;
  SettableFlags settable_;
  EngineFlags engine_;
  bool json_ = false;
};

}  // namespace

CommandEntry info_command() {
  return command_entry<InfoCommand>("info", "Describe a model, and show where each of its settings comes from");
}

}  // namespace waste::cli
