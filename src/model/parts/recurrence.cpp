#include "model/parts/recurrence.hpp"

#include <algorithm>
#include <cmath>

namespace waste::model {
namespace {

/// Where the rows from `first` on stop belonging together: at another sequence, after a snapshot, or when they
/// would outgrow the first-level cache.
std::size_t end_of_run(std::span<const Position> positions, std::size_t first) {
  constexpr std::size_t longest_run = 32;
  const std::size_t limit = std::min(positions.size(), first + longest_run);
  std::size_t end = first + 1;
  while (end < limit && positions[end].state == positions[first].state && positions[end - 1].snapshot == nullptr) ++end;
  return end;
}

}  // namespace

void for_each_run(const Step& step, std::size_t offset, std::size_t floats,
                  pipeline::FunctionRef<void(std::size_t, std::size_t, float*)> advance) {
  for (std::size_t first = 0, end = 0; first < step.rows(); first = end) {
    end = end_of_run(step.positions, first);
    const Position& last = step.positions[end - 1];
    float* state = last.state->recurrent() + offset;
    advance(first, end - first, state);
    if (last.snapshot != nullptr) std::copy_n(state, floats, last.snapshot->recurrent() + offset);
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
