#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/flags/flags.hpp"
#include "cli/terminal/console.hpp"
#include "waste/model.hpp"

namespace waste::cli {

struct ValueOrigin {
  std::string key;    ///< as in the settings
  std::string value;  ///< as it was given; a key to the server is hidden
  std::string from;   ///< flag, variable, settings, tuning, model or default
  std::string place;  ///< the variable, the file and line, or the file
};

/// Every value that is not a default, and the defaults that depend on the model or the machine.
std::vector<ValueOrigin> origins_of_values(const Flags& flags, const std::filesystem::path& model,
                                           const ModelInfo& info, const MemoryPlan& memory, Console& console);

}  // namespace waste::cli
