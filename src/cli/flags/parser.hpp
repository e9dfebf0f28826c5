#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/flags/flags.hpp"
#include "cli/terminal/console.hpp"

namespace waste::cli {

struct CommandLine {
  std::string command;  ///< empty if there is none
  std::vector<std::string> arguments;
  bool wants_help = false;  ///< as `--help` or `help`, before any command
};

/// Parts the command's name from its arguments. `--version` is the command `version`.
CommandLine split_command_line(const std::vector<std::string>& words);

/// Applies the command's arguments, then the environment, to `flags`. Returns false if they asked for help, which has
/// then been printed. Throws UsageError.
bool parse_arguments(std::string_view command, std::string_view summary, const std::vector<std::string>& arguments,
                     Flags& flags, Console& console);

}  // namespace waste::cli
