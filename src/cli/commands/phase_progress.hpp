#pragma once

#include <array>
#include <string>

#include "cli/terminal/console.hpp"
#include "convert/convert.hpp"

namespace waste::cli {

/// A meter for each phase, as they go at different speeds.
inline convert::PhaseProgress phase_progress(Console& console, const std::string& verb) {
  const auto meter = [&](const std::string& label) { return console.progress(label, Console::Unit::bytes); };
  const std::array meters{meter(verb + " the trunk"), meter(verb + " the experts"), meter("checking the earlier work"),
                          meter("reading back")};
  return [meters](convert::Phase phase, std::uint64_t done, std::uint64_t total) {
    meters[static_cast<std::size_t>(phase)](done, total);
  };
}

}  // namespace waste::cli
