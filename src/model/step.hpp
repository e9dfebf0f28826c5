#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "model/compute.hpp"
#include "model/scratch.hpp"
#include "model/state.hpp"
#include "pipeline/pipeline.hpp"

namespace waste::model {

/// One row of a step.
struct Position {
  State* state = nullptr;
  std::size_t index = 0;
  /// If set, receives the recurrent state as it is after this position, so a snapshot does not cut a batch in two.
  State* snapshot = nullptr;
};

/// One pass through the model: consecutive positions of one sequence, or one position each of several.
struct Step {
  std::span<const Position> positions;
  Compute& compute;
  pipeline::Pipeline& pipeline;
  std::span<std::uint32_t> route_ids;  ///< [row][top_k], for the current layer
  std::span<float> route_weights;

  std::size_t rows() const { return positions.size(); }
  bool is_one_sequence() const { return positions.front().state == positions.back().state; }
};

/// A token mixer or a feed-forward block. Immutable once built; it declares its tensors in the order it uses them.
class Block {
 public:
  virtual ~Block() = default;

  virtual std::size_t scratch_floats_per_row() const = 0;
  virtual std::size_t tile_floats_per_row() const { return 0; }
  virtual void forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const = 0;
};

}  // namespace waste::model
