#include "model/parts/recurrence.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace waste::model {
namespace {

/// Where the rows from `first` on stop belonging together: at another sequence or its first guess, after a snapshot,
/// or when they would outgrow the first-level cache.
std::size_t end_of_run(std::span<const Position> positions, std::size_t first) {
  constexpr std::size_t longest_run = 32;
  const std::size_t limit = std::min(positions.size(), first + longest_run);
  std::size_t end = first + 1;
  while (end < limit && positions[end].state == positions[first].state &&
         positions[end].tentative == positions[first].tentative && positions[end - 1].snapshot == nullptr) {
    ++end;
  }
  return end;
}

}  // namespace

Recurrence::Recurrence(StateShape& shape, std::size_t heads, std::size_t head_floats, const Widths& widths)
    : heads_(heads),
      head_floats_(head_floats),
      widths_(widths),
      logged_floats_(std::reduce(widths.begin(), widths.end())),
      state_offset_(shape.add_recurrent(heads * head_floats)),
      log_offset_(shape.add_logged(heads * logged_floats_)),
      copy_{{divide_up(head_floats, Compute::tile_rows)}} {}

float* Recurrence::head_state(State& state, std::size_t head) const {
  return state.recurrent() + state_offset_ + head * head_floats_;
}

Recurrence::Inputs Recurrence::logged(const State& state, std::size_t head, std::size_t rows) const {
  Inputs inputs;
  std::size_t offset = log_offset_ + head * logged_floats_;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = state.logged(offset, widths_[i], rows);
    offset += widths_[i];
  }
  return inputs;
}

void Recurrence::replay(State& state, std::size_t head, Advance advance) const {
  if (state.owed_rows() == 0) return;
  const Inputs inputs = logged(state, head, state.owed_rows());
  advance(head, head_state(state, head), inputs, inputs[values]);
}

void Recurrence::settle(State& state, Advance advance) const {
  for (std::size_t head = 0; head < heads_; ++head) replay(state, head, advance);
}

void Recurrence::forward(const Step& step, std::size_t head, std::size_t worker, const Inputs& inputs, Rows out,
                         Advance advance) const {
  for (std::size_t first = 0, end = 0; first < step.rows(); first = end) {
    end = end_of_run(step.positions, first);
    const Position& last = step.positions[end - 1];
    if (first == 0 || step.positions[first - 1].state != last.state) replay(*last.state, head, advance);

    Inputs run;
    for (std::size_t i = 0; i < run.size(); ++i) {
      if (widths_[i] > 0) run[i] = inputs[i].rows(first, end - first);
    }
    float* state = head_state(*last.state, head);
    if (last.tentative) {
      const Inputs log = logged(*last.state, head, end - first);
      for (std::size_t i = 0; i < run.size(); ++i) {
        for (std::size_t row = 0; row < run[i].count; ++row) std::ranges::copy(run[i][row], log[i][row].begin());
      }
      float* copy = step.compute.tile_scratch(worker).take(copy_)[0].data;
      std::copy_n(state, head_floats_, copy);
      state = copy;
    }
    advance(head, state, run, out.rows(first, end - first));
    if (last.snapshot != nullptr) std::copy_n(state, head_floats_, head_state(*last.snapshot, head));
  }
}

void normalise_query_and_key(const kernels::FloatKernels& floats, std::span<float> query, std::span<float> key) {
  constexpr float epsilon = 1e-6F;
  const auto to_length = [&](float length, std::span<float> x) {
    floats.scale(length / std::sqrt(floats.dot(x, x) + epsilon), x, x);
  };
  to_length(1 / std::sqrt(static_cast<float>(query.size())), query);
  to_length(1, key);
}

}  // namespace waste::model
