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
  /// Gives back the memory that only positions past the first `positions` would use.
  void trim(std::size_t positions);

  /// Stores part of a position's entry in a cache, from value `first` on.
  void store(Cache cache, std::size_t position, std::size_t first, std::span<const float> values);
  /// The same, for an entry that is kept elsewhere for now. It takes no more room than it would as floats.
  void encode(std::byte* encoded, std::size_t first, std::span<const float> values) const;
  /// Stores a whole entry that encode() made.
  void store_encoded(Cache cache, std::size_t position, const std::byte* encoded);
  /// `to` has the same shape and room for the `positions` that this holds.
  void copy_ring(Cache ring, std::size_t positions, State& to) const;

  /// Positions `first` up to `end`, which in a ring must not cross a multiple of the window. Keys start at value 0 of
  /// each entry, and values at `first_value`.
  kernels::KeysAndValues view(Cache cache, std::size_t first, std::size_t end, std::size_t first_value) const;
  /// The same of entries that encode() made, one at the start of each row.
  kernels::KeysAndValues view(kernels::ConstRows entries, std::size_t first, std::size_t first_value) const;

  /// The bytes that hold the first `count` positions: the recurrent state, each ring, then each growing cache.
  std::vector<std::span<std::byte>> parts(std::size_t count) const;
  /// How many of parts() later positions overwrite. The blocks copy those to a snapshot as they pass its position.
  std::size_t overwritten_parts() const;

 private:
  std::byte* entry(Cache cache, std::size_t position) const;

  StateShape shape_;
  std::size_t capacity_;
  std::size_t value_bytes_;
  io::Memory recurrent_;
  io::Memory caches_;  ///< those that grow, then the rings
};

}  // namespace waste::model
