#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "model/compute.hpp"
#include "model/weights.hpp"

namespace waste::model {

/// Chooses each row's experts and weighs them.
struct Router {
  enum class Scoring { sigmoid, softmax };

  /// Null chooses the first experts with weight 1: a dense block that was cut into slices.
  const Matrix* matrix = nullptr;
  const Vector* bias = nullptr;  ///< sways the choice, but not the weights
  Scoring scoring = Scoring::softmax;
  bool renormalise = false;
  float scale = 1;

  std::size_t score_width() const { return matrix != nullptr ? matrix->rows() : 0; }

  /// Fills `ids`, [row][rank], with as many experts a row as it has room for: best first, the lower id on a tie, and
  /// distinct even if the scores are NaN. `weights` is filled to match unless it is empty.
  void route(Compute& compute, ConstRows x, Rows scores, std::span<std::uint32_t> ids, std::span<float> weights) const;
};

}  // namespace waste::model
