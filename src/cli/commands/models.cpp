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

struct Candidate {
  store::ModelName model;
  ModelInfo info;
  MemoryPlan memory;
  std::uint64_t download_bytes = 0;
  std::uint64_t container_bytes = 0;
  bool is_stored = false;
  bool fits_memory = false;
  bool fits_disk = false;
  std::optional<measure::Estimate> speed;
};

std::string_view verdict_on(const Candidate& candidate) {
  if (!candidate.fits_memory) return candidate.fits_disk ? "no: memory" : "no: memory, disk";
  if (!candidate.fits_disk) return "no: disk";
  return candidate.is_stored ? "yes, in the store" : "yes";
}

std::string billions(std::uint64_t parameters) {
  const double count = static_cast<double>(parameters) / 1e9;
  return fmt::format("{:.{}f}B", count, count < 9.95 ? 1 : 0);
}

Json candidate_json(const Candidate& candidate) {
  Json json = {{"name", candidate.model.name},
               {"source", candidate.model.source},
               {"params_total", candidate.info.params_total},
               {"params_active", candidate.info.params_active},
               {"download_bytes", candidate.download_bytes},
               {"container_bytes", candidate.container_bytes},
               {"floor_bytes", candidate.memory.floor_bytes},
               {"resident_floor_bytes", candidate.memory.resident_floor_bytes},
               {"stored", candidate.is_stored},
               {"fits_memory", candidate.fits_memory},
               {"fits_disk", candidate.fits_disk},
               {"fits", candidate.fits_memory && candidate.fits_disk}};
  if (candidate.speed) {
    json["tok_per_s"] = candidate.speed->tokens_per_s;
    json["prompt_tok_per_s"] = candidate.speed->prompt_tokens_per_s;
  }
  return json;
}

class ModelsCommand final : public Command {
  void declare(Flags& flags) override {
    flags_ = &flags;
    engine_.declare_for_planning(flags);
    flags.operands().clear();
    format_.declare(flags, "by the model's size", "by the model's size");
    speed_.declare(flags);
    flags.add_switch("--json", "Print one JSON object", json_);
    declare_store(flags);
  }

  void run(Console& console) override {
    const store::Store store = open_store(*flags_);
    const std::uint64_t room = store::free_bytes(store.directory());
    speed_.assume_directory(store.directory());
    const std::vector<std::string> names = store::short_names();
    std::vector<Candidate> candidates(names.size());
    // The drive is timed with the first model's records, and a large model's show its rate best.
    for (std::size_t index = names.size(); index-- > 0;) candidates[index] = assess(names[index], store, room, console);

    const MemoryPlan& machine = candidates.back().memory;
    if (json_) {
      Json models = Json::array();
      for (const Candidate& candidate : candidates) models.push_back(candidate_json(candidate));
      return console.print_json({{"store", store.directory().string()},
                                 {"free_bytes", room},
                                 {"usable_ram_bytes", machine.usable_ram_bytes},
                                 {"models", std::move(models)}});
    }
    print_table(candidates, console);
    console.print(fmt::format(
        "\nMEMORY is the least that runs it. PROMPT and REPLY are estimates of tokens a second\nwith a budget of {}. "
        "{} has {} free.\n`waste-pipe run NAME` starts one, and `waste-pipe plan NAME` tells more.\n",
        format_size(largest_budget_), store.directory().string(), format_size(room)));
  }

  Candidate assess(const std::string& name, const store::Store& store, std::uint64_t room, Console& console) {
    Candidate candidate;
    candidate.model = store::parse_model_name(name).value_or(store::ModelName());
    const store::Prospect prospect = store::Prospect::of_model(candidate.model, format_.widths());
    const std::optional<store::Entry> stored = store.find(name);
    candidate.info = prospect.info();
    candidate.memory = prospect.plan_within_ram(engine_.planned());
    candidate.download_bytes = prospect.download_bytes();
    candidate.container_bytes = prospect.container_bytes();
    candidate.is_stored = stored && stored->ready;
    candidate.fits_memory = candidate.memory.floor_bytes <= candidate.memory.budget_bytes;
    candidate.fits_disk = candidate.is_stored || candidate.container_bytes <= room + (stored ? stored->bytes : 0);
    speed_.measure(prospect.description(), candidate.memory, engine_.options.pipeline, console);
    candidate.speed = speed_.result();
    largest_budget_ = std::max(largest_budget_, candidate.memory.budget_bytes);
    return candidate;
  }

  static void print_table(const std::vector<Candidate>& candidates, Console& console) {
    constexpr std::string_view columns = "{:<17}{:>6}{:>7}{:>11}{:>11}{:>11}{:>7}{:>7}  {}\n";
    console.print(
        fmt::format(columns, "NAME", "SIZE", "ACTIVE", "DOWNLOAD", "DISK", "MEMORY", "PROMPT", "REPLY", "FITS"));
    for (const Candidate& each : candidates) {
      console.print(fmt::format(columns, each.model.name, billions(each.info.params_total),
                                billions(each.info.params_active), format_size(each.download_bytes),
                                format_size(each.container_bytes), format_size(each.memory.floor_bytes),
                                each.speed ? format_speed(each.speed->prompt_tokens_per_s) : "-",
                                each.speed ? format_speed(each.speed->tokens_per_s) : "-", verdict_on(each)));
    }
  }

  const Flags* flags_ = nullptr;
  EngineFlags engine_;
  FormatFlags format_;
  SpeedEstimate speed_;
  std::uint64_t largest_budget_ = 0;
  bool json_ = false;
};

}  // namespace

CommandEntry models_command() {
  return command_entry<ModelsCommand>("models", "List the known models, with what each needs and its speed here");
}

}  // namespace waste::cli
