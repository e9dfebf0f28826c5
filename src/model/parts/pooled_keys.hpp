#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "model/parts/norm.hpp"
#include "model/parts/recurrence.hpp"
#include "model/parts/rotary.hpp"

namespace waste::model {

class Scope;

/// A cache with one key for each complete `group` of positions: their mean, channel by channel, weighed by a softmax.
/// The unfinished group is recurrent state, so only a group of 1 can be rewound.
struct PooledKeys {
  enum class Normed {
    rms_after,     ///< the group's key
    layer_before,  ///< each position's, by LayerNorm with a bias
  };

  std::size_t width = 0;
  std::size_t group = 1;
  std::string projection;  ///< the matrix's whole name; if empty, the owner projects
  /// The whole names of the softmax's matrix, and of its [group][channel] bias. Without them it is the plain mean.
  std::string gate;
  std::string gate_bias;
  /// Projections and gates are twice as wide, and their first halves go to the next group's key.
  bool overlaps = false;
  std::string norm_name;
  Norm norm;
  Normed normed = Normed::rms_after;
  Rotary rotary;                  ///< comes last, at the group's first position
  std::size_t first_rotated = 0;  ///< of a key's values
};

class BoundPooledKeys {
 public:
  BoundPooledKeys(const PooledKeys& spec, const Scope& scope);

  Cache cache() const { return cache_; }
  std::size_t scratch_floats_per_row() const { return buffers_.floats_per_row(); }
  std::size_t tile_floats_per_row() const { return recurrence_ ? recurrence_->tile_floats_per_row() : 0; }

  /// Stores the key of each group that the step completes. `projected` is the owner's, and is overwritten.
  void store(const Step& step, Scratch scratch, ConstRows x, Rows projected = {}) const;
  /// As Block::settle().
  void settle(State& state) const;

 private:
  void pool(const Step& step, Rows values, Rows gates) const;
  void advance(float* state, const Recurrence::Inputs& inputs, Rows out) const;

  PooledKeys spec_;
  Cache cache_;
  BoundRotary rotary_;
  std::size_t strip_;  ///< the channels that make one head of the recurrence
  std::optional<Recurrence> recurrence_;
  const Matrix *projection_ = nullptr, *gate_ = nullptr;
  const Vector *gate_bias_ = nullptr, *norm_bias_ = nullptr;
  BoundNorm norm_;
  Buffers<2> buffers_;
};

}  // namespace waste::model
