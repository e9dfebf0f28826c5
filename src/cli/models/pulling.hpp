#pragma once

#include "cli/terminal/console.hpp"
#include "store/pull.hpp"
#include "support/json.hpp"

namespace waste::cli {

enum class PulledBy { pull, first_use };

/// With its progress and notes on the console, and stopped by Ctrl-C.
store::Pulled pull_with_progress(const store::Store& store, const store::ModelName& model, store::PullOptions options,
                                 PulledBy by, Console& console);

/// As `list`, `pull` and `info` print it.
Json entry_json(const store::Entry& entry);

}  // namespace waste::cli
