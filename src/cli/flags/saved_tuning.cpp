#include "cli/flags/saved_tuning.hpp"

#include <fmt/format.h>

#include <optional>

#include "cli/measure/tuning.hpp"
#include "waste/error.hpp"

namespace waste::cli {
namespace {

std::optional<std::filesystem::path> find_tuning_file(const std::filesystem::path& model) {
  try {
    if (!exists(measure::tuning_directory())) return std::nullopt;
    std::filesystem::path file = measure::tuning_path(model);
    return exists(file) ? std::optional(std::move(file)) : std::nullopt;
  } catch (const std::runtime_error&) {
    return std::nullopt;  // Opening the model will say what is wrong with it.
  }
}

}  // namespace

bool is_set_by_user(const Flags& flags, const std::string& setting) {
  return flags.given("--" + setting) || (setting == "threads" && flags.given("--cpus"));
}

SavedTuning saved_tuning(const std::filesystem::path& model, const Flags& flags, Console& console) {
  const auto file = flags.given(no_tuning_flag) ? std::nullopt : find_tuning_file(model);
  if (!file) return {};
  try {
    measure::Tuning tuning = measure::read_tuning(*file);
    std::erase_if(tuning, [&](const auto& setting) { return is_set_by_user(flags, setting.first); });
    return {*file, std::move(tuning)};
  } catch (const Error& error) {
    console.note(fmt::format("{}; ignoring it; remove it, or run tune again", error.what()));
    return {};
  }
}

void apply_saved_tuning(const std::filesystem::path& model, const Flags& flags, PipelineOptions& options,
                        Console& console) {
  const SavedTuning saved = saved_tuning(model, flags, console);
  if (saved.values.empty()) return;
  options = measure::tuned(options, saved.values);
  console.note(fmt::format("using {} from {}", measure::as_flags(saved.values), saved.file.string()));
}

}  // namespace waste::cli
