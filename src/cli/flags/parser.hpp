#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"

namespace waste::cli {

/// Applies the arguments after the command's name, then the environment, to `flags`. Returns false if they asked for
/// help, which has then been printed. Throws UsageError.
bool parse_arguments(const CommandEntry& command, const std::vector<std::string>& arguments, Flags& flags,
                     Console& console);

}  // namespace waste::cli
