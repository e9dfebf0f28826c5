#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "model/compute.hpp"
#include "model/parts/norm.hpp"
#include "model/scratch.hpp"
#include "model/state.hpp"
#include "pipeline/pipeline.hpp"

namespace waste::model {

class BoundRouter;

/// One row of a step.
struct Position {
  State* state = nullptr;
  std::size_t index = 0;
  /// If set, receives the recurrent state and the rings as they are after this position, so that a snapshot does not
  /// cut a batch in two.
  State* snapshot = nullptr;
  /// A guess, which follows one certain row of its sequence, or other guesses. It overwrites nothing in the state until
  /// State::commit() keeps it.
  bool tentative = false;
  std::uint32_t token = 0;  ///< 0 for part of an image
  /// What the last indexer chose for it: ScratchNeed::choice_words, which last from one sublayer to the next.
  std::uint32_t* choice = nullptr;
};

/// One pass through the model: a run of consecutive positions of each of one or more sequences.
struct Step {
  std::span<const Position> positions;
  Compute& compute;
  pipeline::FunctionRef<void(const pipeline::Layer&)> experts;  ///< as Pipeline::forward()
  std::span<std::uint32_t> route_ids;                           ///< [row][top_k], for the current layer
  std::span<float> route_weights;
  /// Guesses what a later bank's router will choose. `input` and `scores` are scratch, as for that router.
  pipeline::FunctionRef<void(const pipeline::Guesses& guesses, Rows input, Rows scores)> predict;
  /// Is shown each router's logits, to improve those guesses.
  pipeline::FunctionRef<void(std::size_t bank, ConstRows logits)> routed;

  std::size_t rows() const { return positions.size(); }
  bool is_one_sequence() const { return positions.front().state == positions.back().state; }
};

/// What a block does with its caches for one position, from which its time is estimated.
struct Reading {
  std::size_t multiply_adds = 0;
  std::size_t values = 0;

  Reading operator+(Reading other) const { return {multiply_adds + other.multiply_adds, values + other.values}; }
};

/// A part, declared. Immutable; it uses its matrices in the order that it declared them.
class Block {
 public:
  virtual ~Block() = default;

  /// Its name on the timeline.
  virtual const char* kind() const = 0;
  virtual std::size_t scratch_floats_per_row() const = 0;
  virtual std::size_t tile_floats_per_row() const { return 0; }
  virtual Reading reading(std::size_t /*position*/) const { return {}; }
  /// Null unless it declared a bank.
  virtual const BoundRouter* router() const { return nullptr; }
  virtual void forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const = 0;
  /// Replays State::owed_rows() on the calling thread.
  virtual void settle(const kernels::FloatKernels&, State&) const {}
};

struct Sublayer {
  std::size_t index = 0;  ///< counted through the whole model
  BoundNorm norm;
  std::unique_ptr<Block> block;
};

}  // namespace waste::model
