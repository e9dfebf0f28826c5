#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>

#include "cli/flags/flags.hpp"
#include "cli/terminal/console.hpp"
#include "waste/pipeline_options.hpp"

namespace waste::cli {

inline constexpr const char* no_tuning_flag = "--no-tuning";

/// Whether the user has decided the setting of that name, which tuning must then leave alone.
bool is_set_by_user(const Flags& flags, const std::string& setting);

struct SavedTuning {
  std::filesystem::path file;
  std::map<std::string, std::size_t> values;  ///< by the name of their flag, without its dashes
};

/// What `tune` saved for this model and machine, less what the user has decided. A damaged file is reported and
/// ignored.
SavedTuning saved_tuning(const std::filesystem::path& model, const Flags& flags, Console& console);

/// Applies that, with a note.
void apply_saved_tuning(const std::filesystem::path& model, const Flags& flags, PipelineOptions& options,
                        Console& console);

}  // namespace waste::cli
