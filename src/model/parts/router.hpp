#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "model/compute.hpp"

namespace waste::model {

class Scope;

/// Scores each row's experts, chooses some, and weighs those.
struct Router {
  enum class Scores { softmax, sigmoid };
  enum class Choice {
    top_k,
    all,  ///< with weight 1 and no tensor: a dense block that was cut into slices
  };

  std::string name = "gate";
  std::size_t count = 0;
  std::size_t top_k = 0;

  Scores scores = Scores::softmax;

  Choice choice = Choice::top_k;
  std::string choice_bias;  ///< if not empty, names a vector that sways the choice but not the weights

  bool renormalise = false;  ///< the chosen scores, to a sum of 1
  float scale = 1;
};

class BoundRouter {
 public:
  BoundRouter(const Router& spec, const Scope& scope);

  std::size_t score_width() const { return matrix_ != nullptr ? spec_.count : 0; }

  /// Fills `ids`, [row][rank], with as many experts a row as it has room for: best first, the lower id on a tie, and
  /// distinct even if the scores are NaN. `weights` is filled to match unless it is empty.
  void route(Compute& compute, ConstRows x, Rows scores, std::span<std::uint32_t> ids, std::span<float> weights) const;

 private:
  void score(const kernels::FloatKernels& floats, std::span<float> logits) const;
  void choose(std::span<const float> scores, std::span<std::uint32_t> best) const;
  void weigh(std::span<const float> scores, std::span<const std::uint32_t> chosen, std::span<float> weights) const;

  Router spec_;
  const Matrix* matrix_ = nullptr;
  const Vector* bias_ = nullptr;
};

}  // namespace waste::model
