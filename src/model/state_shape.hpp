#pragma once

#include <cstddef>
#include <vector>

namespace waste::model {

/// Of one sequence in one step.
inline constexpr std::size_t most_tentative_rows = 7;

/// State that takes an entry of `width` values for each position, or for each complete `period` of them.
struct Cache {
  std::size_t values_before = 0;  ///< the values a position of the caches of its kind that are ahead of it, summed
  std::size_t width = 0;
  std::size_t window = 0;  ///< if not 0, it is a ring that keeps only the last so many positions
  std::size_t period = 1;

  std::size_t values_per_position() const { return (width + period - 1) / period; }
};

/// Consecutive caches of one width, such as a layer's key heads.
struct Caches {
  Cache first;
  std::size_t count = 0;

  Cache operator[](std::size_t index) const {
    return {first.values_before + index * first.values_per_position(), first.width, first.window, first.period};
  }
};

/// What the mixers carry from position to position. Saved state has the three kinds in this order, and each kind in
/// the order declared.
struct StateShape {
  std::size_t recurrent_floats = 0;  ///< overwritten at each position
  std::vector<Caches> rings;         ///< overwritten after `window()` positions
  std::vector<Caches> caches;
  std::size_t logged_floats = 0;  ///< what the recurrences read of a position. A log of it is no part of saved state

  bool can_rewind() const { return recurrent_floats == 0 && rings.empty(); }
  std::size_t window() const { return rings.empty() ? 0 : rings.front().first.window; }
  std::size_t values_per_position() const { return total_width(caches); }
  std::size_t ring_values_per_position() const { return total_width(rings); }

  /// Returns the offset of the floats.
  std::size_t add_recurrent(std::size_t floats) { return (recurrent_floats += floats) - floats; }
  std::size_t add_logged(std::size_t floats) { return (logged_floats += floats) - floats; }
  /// With a `ring_window` they are rings, and it must be that of the other rings.
  Caches add_caches(std::size_t count, std::size_t width, std::size_t ring_window = 0);
  Cache add_pooled(std::size_t width, std::size_t period);

 private:
  static std::size_t total_width(const std::vector<Caches>& all) {
    return all.empty() ? 0 : all.back()[all.back().count].values_before;
  }
};

}  // namespace waste::model
