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

void apply_saved_tuning(const std::filesystem::path& model, const Flags& flags, PipelineOptions& options,
                        Console& console) {
  const auto file = flags.given(no_tuning_flag) ? std::nullopt : find_tuning_file(model);
  if (!file) return;
  try {
    measure::Tuning tuning = measure::read_tuning(*file);
    std::erase_if(tuning, [&](const auto& setting) { return is_set_by_user(flags, setting.first); });
    options = measure::tuned(options, tuning);
    if (!tuning.empty()) console.note(fmt::format("using {} from {}", measure::as_flags(tuning), file->string()));
  } catch (const Error& error) {
    console.note(fmt::format("{}; ignoring it; remove it, or run tune again", error.what()));
  }
}

}  // namespace waste::cli
