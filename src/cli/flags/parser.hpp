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

/// Records in `flags` what each flag and operand was given, and sets nothing. Returns false if the arguments ask for
/// help. Throws UsageError.
bool parse_arguments(std::string_view command, const std::vector<std::string>& arguments, Flags& flags,
                     Console& console);

}  // namespace waste::cli
