#pragma once
// The user's store and settings file, as the command line finds and applies them.

#include <filesystem>

#include "cli/flags/flags.hpp"
#include "cli/terminal/console.hpp"
#include "store/store.hpp"

namespace waste::cli {

/// Adds --store, --settings and --no-settings, and their variables. Only a command that has them reads the settings.
void declare_store(Flags& flags);

/// Fills Flags::settings. Throws if the file is malformed or has a key that no command knows.
void read_settings(Flags& flags);

/// After read_settings(). Throws if nothing names a folder and there is no home.
store::Store open_store(const Flags& flags);

/// Records the settings for `model`, or with an empty path for every model, in each flag that has no value yet.
void record_settings(Flags& flags, const std::filesystem::path& model, Console& console);

/// Gives a freshly declared table the flags and variables of this invocation, over that model's settings, and calls its
/// setters. Operands are left to the caller.
void apply_for_model(const Flags& typed, const std::filesystem::path& model, Flags& fresh, Console& console);

}  // namespace waste::cli
