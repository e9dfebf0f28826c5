#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "model/step.hpp"

namespace waste::model {

class Scope;

/// Scores each row's experts, chooses some, and weighs those.
struct Router {
  enum class Scores { softmax, sigmoid, root_of_softplus };
  enum class Choice {
    top_k,
    all,  ///< with weight 1 and no tensor: a dense block that was cut into slices
  };

  /// Experts are chosen only from the groups whose two best have the largest sum.
  struct Groups {
    static constexpr std::size_t most = 64;
    std::size_t count = 1;  ///< of consecutive experts, at least two each
    std::size_t kept = 1;
  };

  std::string name = "gate";
  std::size_t count = 0;
  std::size_t top_k = 0;

  std::string input_factors;  ///< if not empty, names a vector that multiplies the input
  float logit_scale = 1;
  bool logit_bias = false;
  Scores scores = Scores::softmax;

  Choice choice = Choice::top_k;
  std::string choice_bias;  ///< if not empty, names a vector that sways the choice but not the weights
  Groups groups;
  std::string token_table;  ///< if not empty, names each token's experts, [token][rank]; the scores only weigh them

  bool renormalise = false;  ///< the chosen scores, to a sum of 1
  float scale = 1;
  std::string expert_factors;  ///< if not empty, names a vector that multiplies each expert's weight
};

class BoundRouter {
 public:
  BoundRouter(const Router& spec, const Scope& scope);

  /// Of the scratch that logits() needs.
  std::size_t score_width() const;

  /// A row for each of x's, inside `scratch`, before the scale and the bias. Of no width if all experts are chosen.
  Rows logits(Compute& compute, ConstRows x, Rows scratch) const;
  /// Turns the logits into scores, in place, and fills `ids`, [row][rank], with as many experts a row as it has room
  /// for: best first, the lower id on a tie, and distinct even if the scores are NaN. `weights` is filled to match
  /// unless it is empty.
  void choose(Compute& compute, Rows logits, std::span<std::uint32_t> ids, std::span<float> weights) const;
  /// Whether the token alone decides the experts. If so, the next two serve in place of choose().
  bool is_by_token() const { return token_table_ != nullptr; }
  /// Fills the first top_k of each position's row of `ids`. Throws if the table names an expert that does not exist.
  void look_up(std::span<const Position> positions, std::span<std::uint32_t> ids) const;
  /// An expert that the table names twice has both weights, and some other expert takes its second place with none.
  void choose_by_token(const Step& step, Rows logits) const;
  /// For one row after choose(): how far each expert's logit is above what would just get it chosen, in `unit`s.
  void margins(std::span<const float> scores, std::span<const std::uint32_t> ids, float unit,
               std::span<float> out) const;

 private:
  void score(const kernels::FloatKernels& floats, std::span<float> logits) const;
  float merit(std::span<const float> scores, std::size_t id) const;
  std::bitset<Router::Groups::most> choose_groups(std::span<const float> scores) const;
  void choose_best(std::span<const float> scores, std::span<std::uint32_t> best) const;
  void weigh(std::span<const float> scores, std::span<const std::uint32_t> chosen, std::span<float> weights) const;

  Router spec_;
  const Matrix* matrix_ = nullptr;
  const Vector *input_factors_ = nullptr, *logit_bias_ = nullptr, *choice_bias_ = nullptr, *expert_factors_ = nullptr;
  const Vector* token_table_ = nullptr;
};

}  // namespace waste::model
