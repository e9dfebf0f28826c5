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

  /// Stores part of a position's entry in a cache, from value `first` on. Where a cache has a period, this
  /// and view() count its entries instead of positions.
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

  /// Tentative rows leave the rings and the recurrent state alone, and write what they would take in to a log. This
  /// makes room for it, which bytes() does not count.
  void open_log();
  static std::size_t log_bytes(const StateShape& shape);
  /// The part of the log that StateShape::add_logged() gave out, for a step's first `rows` tentative rows.
  kernels::Rows logged(std::size_t offset, std::size_t floats, std::size_t rows) const;
  /// As store_encoded(), for a step's tentative row number `row`.
  void log_encoded(Cache ring, std::size_t row, const std::byte* encoded);
  /// Keeps the last step's first `rows` tentative rows, which start at `position`. The recurrences then owe them.
  void commit(std::size_t position, std::size_t rows);
  /// The logged rows that the recurrences replay before anything else: at the start of the next step, where their state
  /// is in the processor's cache anyway, or in Network::settle(). Whoever ran either calls clear_debt().
  std::size_t owed_rows() const { return owed_rows_; }
  void clear_debt() { owed_rows_ = 0; }

 private:
  std::byte* entry(Cache cache, std::size_t position) const;

  StateShape shape_;
  std::size_t capacity_;
  std::size_t value_bytes_;
  io::Memory recurrent_;
  io::Memory caches_;  ///< those that grow, then the rings
  io::Memory log_;     ///< for each tentative row: the recurrences' inputs, then the rings' entries
  std::size_t owed_rows_ = 0;
};

}  // namespace waste::model
