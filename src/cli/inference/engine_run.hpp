#pragma once

#include <functional>
#include <stop_token>

#include "cli/flags/engine_flags.hpp"
#include "cli/terminal/console.hpp"
#include "support/json.hpp"
#include "waste/engine.hpp"

namespace waste::cli {

/// Opens the engine, runs `use`, and writes --stats-json and --trace however `use` ends. `add_stats` may add keys.
void with_engine(const EngineFlags& flags, Console& console, const std::stop_token& stop,
                 const std::function<void(const Engine&)>& use, const std::function<void(Json&)>& add_stats = {});

}  // namespace waste::cli
