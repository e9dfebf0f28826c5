#pragma once

#include <cstddef>
#include <vector>

namespace waste::model {

/// State that grows by `width` values a position.
struct Cache {
  std::size_t values_before = 0;  ///< the widths of the caches ahead of it, summed
  std::size_t width = 0;
};

/// Consecutive caches of one width, such as a layer's key heads.
struct Caches {
  Cache first;
  std::size_t count = 0;

  Cache operator[](std::size_t index) const { return {first.values_before + index * first.width, first.width}; }
};

/// What the mixers carry from position to position, in the order that they declared it and that saved state has.
struct StateShape {
  std::size_t recurrent_floats = 0;  ///< overwritten at each position, so it cannot be rewound
  std::vector<Caches> caches;

  bool can_rewind() const { return recurrent_floats == 0; }
  std::size_t values_per_position() const {
    return caches.empty() ? 0 : caches.back()[caches.back().count].values_before;
  }

  /// Returns the offset of the floats.
  std::size_t add_recurrent(std::size_t floats) { return (recurrent_floats += floats) - floats; }
  Caches add_caches(std::size_t count, std::size_t width) {
    caches.push_back({{values_per_position(), width}, count});
    return caches.back();
  }
};

}  // namespace waste::model
