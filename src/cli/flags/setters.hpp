#pragma once
// From what the user gave a table of flags to the members that they are bound to.

#include "cli/flags/flags.hpp"
#include "cli/terminal/console.hpp"

namespace waste::cli {

/// Records the environment's value for each flag that has none from the command line.
void record_variables(Flags& flags);

/// Sets the operands and then the flags, those from the settings first, so that where two flags share a member the
/// command line wins. Throws UsageError, naming where a wrong value came from.
void call_setters(const Flags& flags, Console& console);

}  // namespace waste::cli
