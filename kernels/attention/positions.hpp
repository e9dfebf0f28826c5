#pragma once

#include <algorithm>
#include <cstddef>

#include "kernels/float_kernels.hpp"

namespace waste::kernels {

/// A range of positions, or of places in a block of them.
struct PositionRange {
  std::size_t first = 0;
  std::size_t end = 0;

  std::size_t size() const { return end - first; }
  PositionRange within(PositionRange outer) const {
    const std::size_t from = std::clamp(first, outer.first, outer.end);
    return {from, std::clamp(end, from, outer.end)};
  }
  bool operator==(const PositionRange&) const = default;
};

inline PositionRange positions_of(const KeysAndValues& run) { return {run.first, run.first + run.count}; }

/// By a query with this end and window; see Visible.
inline PositionRange positions_seen(std::size_t end, std::size_t window) {
  return {window != 0 && end > window ? end - window : 0, end};
}

/// Whether the values are the start of the keys.
inline bool is_latent(const KeysAndValues& run, std::size_t key_width, std::size_t value_width) {
  return run.values == run.keys && value_width <= key_width;
}

}  // namespace waste::kernels
