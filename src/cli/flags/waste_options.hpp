#pragma once
// What scripts written for WASTE rely on, beyond the flags that mean the same here.

#include <string_view>

#include "cli/flags/flags.hpp"
#include "cli/terminal/console.hpp"

namespace waste::cli {

/// Adds each WASTE_ variable whose flag the command has, and the values of --cache that only WASTE has a use for.
void add_waste_settings(Flags& flags, Console& console);

/// Adds, hidden from help, those of WASTE's flags that the command lacks: WASTE takes each with any command, and
/// scripts pass one set to all. Giving one brings a note.
void add_ignored_waste_flags(std::string_view command, Flags& flags, Console& console);

}  // namespace waste::cli
