#include "model/parts/router.hpp"

#include <algorithm>

#include "model/scope.hpp"

namespace waste::model {

BoundRouter::BoundRouter(const Router& spec, const Scope& scope) : spec_(spec) {
  if (spec.choice == Router::Choice::all) return;
  matrix_ = &scope.matrix(spec.name, spec.count, scope.hidden(), Matrix::Access::any_time, TensorRole::router);
  if (!spec.choice_bias.empty()) {
    bias_ = &scope.vector({.name = spec.choice_bias, .shape = {spec.count}, .noise = {0, 0.02F}});
  }
}

void BoundRouter::route(Compute& compute, ConstRows x, Rows scores, std::span<std::uint32_t> ids,
                        std::span<float> weights) const {
  const std::size_t width = ids.size() / x.count;
  if (spec_.choice == Router::Choice::all) {
    for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = static_cast<std::uint32_t>(i % width);
    std::ranges::fill(weights, 1.0F);
    return;
  }

  compute.multiply(x, {{*matrix_, scores}});
  compute.for_each_row(x.count, [&](std::size_t row) {
    const std::span<std::uint32_t> chosen = ids.subspan(row * width, std::min(width, scores.width));
    score(compute.floats(), scores[row]);
    choose(scores[row], chosen);
    if (!weights.empty()) weigh(scores[row], chosen, weights.subspan(row * width, width));
  });
}

void BoundRouter::score(const kernels::FloatKernels& floats, std::span<float> logits) const {
  switch (spec_.scores) {
    case Router::Scores::softmax:
      return floats.softmax(logits);
    case Router::Scores::sigmoid:
      return floats.sigmoid(logits);
  }
}

void BoundRouter::choose(std::span<const float> scores, std::span<std::uint32_t> best) const {
  const auto merit = [&](std::uint32_t id) { return bias_ != nullptr ? scores[id] + bias_->values[id] : scores[id]; };
  for (std::uint32_t id = 0; id < scores.size(); ++id) {
    std::size_t rank = std::min<std::size_t>(id, best.size());
    for (; rank > 0 && merit(id) > merit(best[rank - 1]); --rank) {
      if (rank < best.size()) best[rank] = best[rank - 1];
    }
    if (rank < best.size()) best[rank] = id;
  }
}

void BoundRouter::weigh(std::span<const float> scores, std::span<const std::uint32_t> chosen,
                        std::span<float> weights) const {
  float total = 0;
  for (const std::uint32_t id : chosen) total += scores[id];
  const float factor = spec_.renormalise ? spec_.scale / (total + 1e-20F) : spec_.scale;
  for (std::size_t rank = 0; rank < chosen.size(); ++rank) weights[rank] = scores[chosen[rank]] * factor;
}

}  // namespace waste::model
