#include "model/parts/router.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "model/scope.hpp"
#include "support/fail.hpp"

namespace waste::model {

BoundRouter::BoundRouter(const Router& spec, const Scope& scope) : spec_(spec) {
  if (spec.choice == Router::Choice::all) return;
  matrix_ = &scope.matrix(spec.name, spec.count, scope.hidden(), Matrix::Access::any_time, TensorRole::router);
  if (!spec.choice_bias.empty()) {
    choice_bias_ = &scope.vector({.name = spec.choice_bias, .shape = {spec.count}, .noise = {0, 0.02F}});
  }
  if (!spec.token_table.empty()) {
    token_table_ = &scope.vector(
        {.name = spec.token_table, .shape = {scope.vocab(), spec.top_k}, .noise = {.whole_below = spec.count}});
  }
  if (spec.logit_bias) logit_bias_ = &scope.bias(spec.name, spec.count);
  if (!spec.input_factors.empty()) input_factors_ = &scope.factors(spec.input_factors, scope.hidden());
  if (!spec.expert_factors.empty()) expert_factors_ = &scope.factors(spec.expert_factors, spec.count);
}

std::size_t BoundRouter::score_width() const {
  return matrix_ == nullptr ? 0 : spec_.count + (input_factors_ != nullptr ? input_factors_->size : 0);
}

Rows BoundRouter::logits(Compute& compute, ConstRows x, Rows scratch) const {
  if (spec_.choice == Router::Choice::all) return scratch.columns(0, 0);
  const Rows products = scratch.columns(0, spec_.count);
  if (input_factors_ != nullptr) {
    const Rows weighted = scratch.columns(spec_.count, x.width);
    compute.scale_columns(x, *input_factors_, weighted);
    x = weighted;
  }
  compute.multiply(x, {{*matrix_, products}});
  return products;
}

void BoundRouter::choose(Compute& compute, Rows logits, std::span<std::uint32_t> ids, std::span<float> weights) const {
  const std::size_t width = ids.size() / logits.count;
  if (spec_.choice == Router::Choice::all) {
    for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = static_cast<std::uint32_t>(i % width);
    std::ranges::fill(weights, 1.0F);
    return;
  }
  compute.for_each_row(logits.count, [&](std::size_t row) {
    const std::span<std::uint32_t> chosen = ids.subspan(row * width, std::min(width, logits.width));
    score(compute.floats(), logits[row]);
    choose_best(logits[row], chosen);
    if (!weights.empty()) weigh(logits[row], chosen, weights.subspan(row * width, width));
  });
}

void BoundRouter::look_up(std::span<const Position> positions, std::span<std::uint32_t> ids) const {
  const std::size_t width = ids.size() / positions.size();
  for (std::size_t row = 0; row < positions.size(); ++row) {
    for (std::size_t rank = 0; rank < std::min(width, spec_.top_k); ++rank) {
      const float id = token_table_->values[positions[row].token * spec_.top_k + rank];
      if (!(id >= 0 && id < static_cast<float>(spec_.count))) {
        fail(ErrorCode::bad_file, "{} sends token {} to expert {}, but there are {}", token_table_->need.name,
             positions[row].token, id, spec_.count);
      }
      ids[row * width + rank] = static_cast<std::uint32_t>(id);
    }
  }
}

void BoundRouter::choose_by_token(const Step& step, Rows logits) const {
  look_up(step.positions, step.route_ids);
  step.compute.for_each_row(logits.count, [&](std::size_t row) {
    const std::span<std::uint32_t> ids = step.route_ids.subspan(row * spec_.top_k, spec_.top_k);
    const std::span<float> weights = step.route_weights.subspan(row * spec_.top_k, spec_.top_k);
    score(step.compute.floats(), logits[row]);
    weigh(logits[row], ids, weights);
    for (std::size_t rank = 0; rank < ids.size(); ++rank) {
      const auto first = static_cast<std::size_t>(std::ranges::find(ids, ids[rank]) - ids.begin());
      if (first == rank) continue;
      weights[first] += std::exchange(weights[rank], 0.0F);
      std::uint32_t unused = 0;
      while (std::ranges::count(ids, unused) > 0) ++unused;
      ids[rank] = unused;
    }
  });
}

void BoundRouter::margins(std::span<const float> scores, std::span<const std::uint32_t> ids, float unit,
                          std::span<float> out) const {
  if (ids.size() <= spec_.top_k) return;
  const auto logit_of = [this](float score) {
    if (spec_.scores == Router::Scores::root_of_softplus) {
      const float softplus = std::max(score, 1e-6F) * std::max(score, 1e-6F);
      return softplus + std::log(-std::expm1(-softplus));
    }
    const float inside = std::clamp(score, 1e-12F, 1 - 1e-6F);
    return std::log(spec_.scores == Router::Scores::softmax ? inside : inside / (1 - inside));
  };
  const float cut = (merit(scores, ids[spec_.top_k - 1]) + merit(scores, ids[spec_.top_k])) / 2;
  for (std::size_t rank = 0; rank < ids.size(); ++rank) {
    const float own = scores[ids[rank]];
    const float needed = own + cut - merit(scores, ids[rank]);
    out[rank] = (logit_of(own) - logit_of(needed)) / (unit * spec_.logit_scale);
  }
}

void BoundRouter::score(const kernels::FloatKernels& floats, std::span<float> logits) const {
  if (spec_.logit_scale != 1) floats.scale(spec_.logit_scale, logits, logits);
  if (logit_bias_ != nullptr) floats.add_scaled(1, *logit_bias_, logits);
  switch (spec_.scores) {
    case Router::Scores::softmax:
      return floats.softmax(logits);
    case Router::Scores::sigmoid:
      return floats.sigmoid(logits);
    case Router::Scores::root_of_softplus:
      for (float& x : logits) x = std::sqrt(std::max(x, 0.0F) + std::log1p(std::exp(-std::abs(x))));
  }
}

float BoundRouter::merit(std::span<const float> scores, std::size_t id) const {
  return choice_bias_ != nullptr ? scores[id] + choice_bias_->values[id] : scores[id];
}

std::bitset<Router::Groups::most> BoundRouter::choose_groups(std::span<const float> scores) const {
  const std::size_t groups = spec_.groups.count;
  const std::size_t size = scores.size() / groups;
  std::array<float, Router::Groups::most> ratings{};
  for (std::size_t group = 0; group < groups; ++group) {
    float best = -std::numeric_limits<float>::infinity();
    float second = best;
    for (std::size_t id = group * size; id < (group + 1) * size; ++id) {
      second = std::max(second, std::min(best, merit(scores, id)));
      best = std::max(best, merit(scores, id));
    }
    ratings[group] = best + second;
  }
  std::bitset<Router::Groups::most> kept;
  for (std::size_t group = 0; group < groups; ++group) {
    std::size_t ahead = 0;
    for (std::size_t other = 0; other < groups; ++other) {
      if (other < group ? ratings[other] >= ratings[group] : ratings[other] > ratings[group]) ++ahead;
    }
    kept[group] = ahead < spec_.groups.kept;
  }
  return kept;
}

void BoundRouter::choose_best(std::span<const float> scores, std::span<std::uint32_t> best) const {
  const bool is_grouped = spec_.groups.kept < spec_.groups.count;
  const auto kept = is_grouped ? choose_groups(scores) : std::bitset<Router::Groups::most>();
  const std::size_t group_size = scores.size() / spec_.groups.count;
  const auto standing = [&](std::uint32_t id) {
    return is_grouped && !kept[id / group_size] ? -std::numeric_limits<float>::infinity() : merit(scores, id);
  };
  for (std::uint32_t id = 0; id < scores.size(); ++id) {
    std::size_t rank = std::min<std::size_t>(id, best.size());
    for (; rank > 0 && standing(id) > standing(best[rank - 1]); --rank) {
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
  for (std::size_t rank = 0; rank < chosen.size(); ++rank) {
    weights[rank] = scores[chosen[rank]] * factor;
    if (expert_factors_ != nullptr) weights[rank] *= expert_factors_->values[chosen[rank]];
  }
}

}  // namespace waste::model
