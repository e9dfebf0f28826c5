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
#include "waste/tokenizer.hpp"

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
  float* stream = nullptr;  ///< its row of the residual stream; set by whoever runs the step
};

/// The rows of the residual stream of some positions, which lie apart if their sequences differ.
struct Streams {
  std::span<const Position> positions;
  std::size_t width = 0;  ///< Residual::width()

  std::span<float> operator[](std::size_t row) const { return {positions[row].stream, width}; }
  /// The values of the position's Network::look_up().
  float* looked_up(std::size_t row) const { return positions[row].stream + width; }
  Streams rows(std::size_t first, std::size_t count) const { return {positions.subspan(first, count), width}; }
};

/// A row of an Access::table matrix.
struct TableRow {
  const Matrix* matrix = nullptr;
  std::size_t row = 0;
};

/// The most tokens that decide a position's table rows, its own included.
inline constexpr std::size_t most_looked_at_tokens = 8;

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
  Streams streams = {};  ///< of `positions`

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
  /// Fills the rows that it declared with Scope::table_rows(), for the position at the end of `tokens`.
  virtual void look_up(std::span<const Token> /*tokens*/, std::span<TableRow> /*all_rows*/) const {}
  /// Replays State::owed_rows() on the calling thread.
  virtual void settle(const kernels::FloatKernels&, State&) const {}
};

struct Sublayer {
  std::size_t index = 0;  ///< counted through the whole model
  BoundNorm norm;
  std::unique_ptr<Block> block;
};

}  // namespace waste::model
