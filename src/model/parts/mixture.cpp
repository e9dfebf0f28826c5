#include "model/parts/mixture.hpp"

#include <array>
#include <utility>

#include "model/scope.hpp"

namespace waste::model {
namespace {

BankNeed bank_need(const Mixture& spec, const Scope& scope) {
  BankNeed bank{.experts = {.count = spec.router.count,
                            .top_k = spec.router.top_k,
                            .width = spec.latent_width != 0 ? spec.latent_width : scope.hidden(),
                            .intermediate = spec.experts.inner,
                            .activation = spec.experts.activation,
                            .has_biases = !spec.experts.gate_up_biases.empty()}};
  if (spec.latent_width != 0) bank.next_matrix = scope.name_of("routed_expert_up_proj.weight");
  for (const ExpertLayout& layout : spec.experts.layouts) {
    std::array<View, 3> views = layout.views(bank.experts);
    for (std::size_t kind = 0; kind < views.size(); ++kind) {
      views[kind].name = scope.name_of(views[kind].name);
      bank.sources[kind].push_back(std::move(views[kind]));
    }
  }
  return bank;
}

class MixtureBlock final : public Block {
 public:
  MixtureBlock(const Mixture& spec, const Scope& scope)
      : bank_(scope.bank(bank_need(spec, scope))),
        router_(spec.router, scope),
        shared_(spec.shared ? spec.shared->declare(scope) : nullptr),
        activation_(spec.experts.activation),
        count_(spec.router.count) {
    const Mixture::Experts& experts = spec.experts;
    const std::size_t width = spec.latent_width != 0 ? spec.latent_width : scope.hidden();
    if (spec.latent_width != 0) to_latent_ = &scope.matrix("routed_expert_down_proj", width, scope.hidden());
    if (!experts.input_factors.empty()) input_factors_ = &scope.factors(experts.input_factors, width);
    if (!experts.norm_name.empty()) sum_norm_ = scope.norm(experts.norm_name, width, experts.norm);
    if (spec.latent_width != 0) from_latent_ = &scope.output("routed_expert_up_proj", width);
    if (!experts.gate_up_biases.empty()) {
      gate_up_biases_ = &scope.vector(
          {.name = experts.gate_up_biases, .shape = {count_, experts.inner, 2}, .noise = bias_noise}, true);
      down_biases_ = &scope.vector({.name = experts.down_biases, .shape = {count_, width}, .noise = bias_noise});
    }
    buffers_ = {
        {router_.score_width(), scope.hidden(), to_latent_ != nullptr || input_factors_ != nullptr ? width : 0}};
  }

  const char* kind() const override { return "experts"; }
  const BoundRouter* router() const override { return &router_; }
  std::size_t scratch_floats_per_row() const override {
    return buffers_.floats_per_row() + (shared_ ? shared_->scratch_floats_per_row() : 0);
  }

  void forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const override {
    const auto [scores, spare, prepared] = scratch.take(buffers_);
    Compute& compute = step.compute;
    const bool has_latent = to_latent_ != nullptr;
    const Rows routed = shared_ ? spare : y;
    const Rows sum = has_latent ? prepared : routed;

    const Rows logits = router_.logits(compute, x, scores);
    step.routed(bank_, logits);
    if (router_.is_by_token()) {
      router_.choose_by_token(step, logits);
    } else {
      router_.choose(compute, logits, step.route_ids, step.route_weights);
    }
    const auto predictor = [&](const pipeline::Guesses& guesses) { step.predict(guesses, spare, scores); };
    const auto meanwhile = [&] {
      if (shared_) shared_->forward(step, scratch, x, y);
      if (has_latent) compute.multiply(x, {{*to_latent_, prepared}});
      if (input_factors_ != nullptr) compute.scale_columns(has_latent ? prepared : x, *input_factors_, prepared);
    };
    step.experts({.bank = bank_,
                  .ids = step.route_ids,
                  .weights = step.route_weights,
                  .input = prepared.width != 0 ? prepared : x,
                  .output = sum,
                  .arithmetic = compute.arithmetic(),
                  .meanwhile = meanwhile,
                  .predictor = predictor,
                  .cancelled = compute.cancelled(),
                  .activation = activation_,
                  .biases = biases()});

    if (sum_norm_.weight != nullptr) {
      compute.for_each_row(step.rows(), [&](std::size_t row) { sum_norm_(compute.floats(), sum[row], sum[row]); });
    }
    if (has_latent) compute.multiply(sum, {{*from_latent_, routed}});
    if (shared_) {
      compute.for_each_row(step.rows(), [&](std::size_t row) { compute.floats().add_scaled(1, routed[row], y[row]); });
    }
  }

 private:
  std::array<ConstRows, 3> biases() const {
    if (gate_up_biases_ == nullptr) return {};
    const auto by_expert = [&](std::span<const float> all) {
      return ConstRows{all.data(), count_, all.size() / count_, all.size() / count_};
    };
    const std::span<const float> both = *gate_up_biases_;
    return {by_expert(both.first(both.size() / 2)), by_expert(both.last(both.size() / 2)), by_expert(*down_biases_)};
  }

  std::size_t bank_;
  BoundRouter router_;
  std::unique_ptr<Block> shared_;
  kernels::Activation activation_;
  std::size_t count_;
  const Matrix *to_latent_ = nullptr, *from_latent_ = nullptr;
  const Vector *input_factors_ = nullptr, *gate_up_biases_ = nullptr, *down_biases_ = nullptr;
  BoundNorm sum_norm_;
  Buffers<3> buffers_;
};

}  // namespace

std::unique_ptr<Block> Mixture::declare(const Scope& layer) const {
  return std::make_unique<MixtureBlock>(*this, layer.in(scope));
}

}  // namespace waste::model
