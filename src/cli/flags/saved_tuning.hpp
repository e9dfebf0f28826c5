#pragma once

#include <filesystem>
#include <string>

#include "cli/flags/flags.hpp"
#include "cli/terminal/console.hpp"
#include "waste/pipeline_options.hpp"

namespace waste::cli {

inline constexpr const char* no_tuning_flag = "--no-tuning";

/// Whether the user has decided the setting of that name, which tuning must then leave alone.
bool is_set_by_user(const Flags& flags, const std::string& setting);

/// Applies what `tune` saved for this model and machine, with a note. A damaged file is reported and ignored.
void apply_saved_tuning(const std::filesystem::path& model, const Flags& flags, PipelineOptions& options,
                        Console& console);

}  // namespace waste::cli
