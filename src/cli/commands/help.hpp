#pragma once

#include <string>

#include "cli/commands/command.hpp"

namespace waste::cli {

/// What the command prints when it is given none.
std::string overview();

/// A command's usage, its examples, its common flags, and then the others by group.
std::string help_for(const CommandEntry& entry, const Flags& flags);

}  // namespace waste::cli
