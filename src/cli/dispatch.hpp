#pragma once

#include <string>
#include <vector>

#include "cli/terminal/console.hpp"

namespace waste::cli {

/// Runs the command that `words` name, with its settings and its model. Throws as Command::run() does.
void dispatch(const std::vector<std::string>& words, Console& console);

}  // namespace waste::cli
