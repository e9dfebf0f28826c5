#pragma once

#include <string>

#include "cli/terminal/console.hpp"
#include "convert/convert.hpp"

namespace waste::cli {

/// A meter for the trunk and another for the experts, which go at different speeds.
inline convert::PhaseProgress phase_progress(Console& console, const std::string& verb) {
  return [trunk = console.progress(verb + " the trunk", Console::Unit::bytes),
          experts = console.progress(verb + " the experts", Console::Unit::bytes)](
             convert::Phase phase, std::uint64_t done, std::uint64_t total) {
    (phase == convert::Phase::trunk ? trunk : experts)(done, total);
  };
}

}  // namespace waste::cli
