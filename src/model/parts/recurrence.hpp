#pragma once
// What the parts built on the delta rule share.

#include <array>
#include <cstddef>
#include <span>

#include "model/step.hpp"
#include "pipeline/function_ref.hpp"

namespace waste::model {

/// The recurrent state of one layer's heads: where it lies, and which rows go through it when.
class Recurrence {
 public:
  /// One head's columns, in consecutive rows of one sequence, of each buffer that it needs in order to advance.
  using Inputs = std::array<Rows, 6>;
  using Widths = std::array<std::size_t, 6>;
  /// The place of the values among the inputs.
  static constexpr std::size_t values = 2;
  /// Takes rows through a head's state. It may overwrite its inputs, and `out` may be the values themselves.
  using Advance = pipeline::FunctionRef<void(std::size_t head, float* state, const Inputs& inputs, Rows out)>;

  Recurrence(StateShape& shape, std::size_t heads, std::size_t head_floats, const Widths& widths);

  /// Tentative rows run on a copy of a head's state, in a worker's tile.
  std::size_t tile_floats_per_row() const { return copy_.floats_per_row(); }

  /// Advances one head in each of the step's sequences, and copies it to each snapshot as it is at that position.
  /// `inputs` and `out` have all the step's rows.
  void forward(const Step& step, std::size_t head, std::size_t worker, const Inputs& inputs, Rows out,
               Advance advance) const;
  /// As Block::settle().
  void settle(State& state, Advance advance) const;

 private:
  float* head_state(State& state, std::size_t head) const;
  Inputs logged(const State& state, std::size_t head, std::size_t rows) const;
  void replay(State& state, std::size_t head, Advance advance) const;

  std::size_t heads_;
  std::size_t head_floats_;
  Widths widths_;
  std::size_t logged_floats_;  ///< of a head
  std::size_t state_offset_;
  std::size_t log_offset_;
  Buffers<1> copy_;
};

/// Gives a key length 1, and its query 1 / √width.
void normalise_query_and_key(const kernels::FloatKernels& floats, std::span<float> query, std::span<float> key);

}  // namespace waste::model
