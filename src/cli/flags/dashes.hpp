#pragma once

#include "cli/flags/flags.hpp"

namespace waste::cli {

/// Makes a - that was given for a file to read into /dev/stdin. Throws UsageError if several things would read that, or
/// if a - stands for a directory. Outputs and the text's own flags deal with theirs.
void interpret_dashes(Flags& flags);

}  // namespace waste::cli
