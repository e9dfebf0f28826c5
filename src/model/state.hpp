#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "io/memory.hpp"
#include "kernels/float_kernels.hpp"
#include "model/state_shape.hpp"

namespace waste::model {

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
  void store(Cache cache, std::size_t position, std::size_t first, std::span<const float> values);
  /// The first `count` positions of a cache; keys start at value 0 of each entry, and values at `first_value`.
  kernels::KeysAndValues view(Cache cache, std::size_t count, std::size_t first_value) const;

  /// The bytes that hold the first `count` positions: the recurrent state, then each cache.
  std::vector<std::span<std::byte>> parts(std::size_t count) const;

 private:
  std::byte* entry(Cache cache, std::size_t position) const;

  std::vector<Caches> layout_;
  std::size_t capacity_;
  std::size_t value_bytes_;
  io::Memory recurrent_;
  io::Memory caches_;
};

}  // namespace waste::model
