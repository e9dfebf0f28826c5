#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "io/memory.hpp"
#include "kernels/float_kernels.hpp"

namespace waste::model {

/// What the mixers carry from position to position. They claim their parts as they are built.
struct StateShape {
  std::size_t recurrent_floats = 0;  ///< overwritten at each position, so it cannot be rewound
  std::size_t caches = 0;            ///< attention caches, which grow by `cache_width` values a position
  std::size_t cache_width = 0;

  bool can_rewind() const { return recurrent_floats == 0; }
  std::size_t claim_recurrent(std::size_t floats) { return (recurrent_floats += floats) - floats; }
  std::size_t claim_caches(std::size_t count, std::size_t width) {
    cache_width = width;
    return (caches += count) - count;
  }
};

/// One sequence's state, with room for `capacity` positions. Memory is taken only as positions are used.
class State {
 public:
  State(const StateShape& shape, std::size_t capacity, bool kv_f16);

  /// Resident bytes when full.
  static std::size_t bytes(const StateShape& shape, std::size_t capacity, bool kv_f16);

  float* recurrent() { return reinterpret_cast<float*>(recurrent_.data()); }
  /// Forgets every position and gives the caches' memory back.
  void clear();

  /// Stores part of a position's entry in a cache, from value `first` on.
  void store(std::size_t cache, std::size_t position, std::size_t first, std::span<const float> values);
  /// The first `count` positions of a cache; keys start at value 0 of each entry, and values at `first_value`.
  kernels::KeysAndValues view(std::size_t cache, std::size_t count, std::size_t first_value) const;

  /// The bytes that hold the first `count` positions: the recurrent state, then each cache.
  std::vector<std::span<std::byte>> parts(std::size_t count) const;

 private:
  std::byte* entry(std::size_t cache, std::size_t position) const;

  StateShape shape_;
  std::size_t capacity_;
  std::size_t value_bytes_;
  io::Memory recurrent_;
  io::Memory caches_;
};

}  // namespace waste::model
