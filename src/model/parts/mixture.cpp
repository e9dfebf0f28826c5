#include "model/parts/mixture.hpp"

#include <utility>

#include "model/scope.hpp"

namespace waste::model {
namespace {

BankNeed bank_need(const Mixture& spec, const Scope& scope) {
  BankNeed bank{.experts = {.count = spec.router.count,
                            .top_k = spec.router.top_k,
                            .width = spec.latent ? spec.latent->width : scope.hidden(),
                            .intermediate = spec.experts.inner,
                            .activation = spec.experts.activation}};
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
        buffers_{{router_.score_width(), scope.hidden(), spec.latent ? spec.latent->width : 0}} {
    if (!spec.latent) return;
    const auto [width, norm] = *spec.latent;
    to_latent_ = &scope.matrix("routed_expert_down_proj", width, scope.hidden());
    if (norm) latent_norm_ = scope.norm("routed_expert_norm", width, *norm);
    from_latent_ = &scope.output("routed_expert_up_proj", width);
  }

  const char* kind() const override { return "experts"; }
  const BoundRouter* router() const override { return &router_; }
  std::size_t scratch_floats_per_row() const override {
    return buffers_.floats_per_row() + (shared_ ? shared_->scratch_floats_per_row() : 0);
  }

  void forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const override {
    const auto [scores, spare, narrow] = scratch.take(buffers_);
    Compute& compute = step.compute;
    const bool has_latent = to_latent_ != nullptr;
    const Rows routed = shared_ ? spare : y;

    router_.route(compute, x, scores, step.route_ids, step.route_weights);
    const auto predictor = [&](std::size_t bank, std::size_t width, std::span<std::uint32_t> ids) {
      step.predict(bank, spare, scores, ids.first(step.rows() * width));
    };
    const auto meanwhile = [&] {
      if (shared_) shared_->forward(step, scratch, x, y);
      if (has_latent) compute.multiply(x, {{*to_latent_, narrow}});
    };
    step.pipeline.forward({.bank = bank_,
                           .ids = step.route_ids,
                           .weights = step.route_weights,
                           .input = has_latent ? narrow : x,
                           .output = has_latent ? narrow : routed,
                           .arithmetic = compute.arithmetic(),
                           .meanwhile = meanwhile,
                           .predictor = predictor,
                           .cancelled = compute.cancelled()});

    if (latent_norm_.weight != nullptr) {
      compute.for_each_row(step.rows(),
                           [&](std::size_t row) { latent_norm_(compute.floats(), narrow[row], narrow[row]); });
    }
    if (has_latent) compute.multiply(narrow, {{*from_latent_, routed}});
    if (shared_) {
      compute.for_each_row(step.rows(), [&](std::size_t row) { compute.floats().add_scaled(1, routed[row], y[row]); });
    }
  }

 private:
  std::size_t bank_;
  BoundRouter router_;
  std::unique_ptr<Block> shared_;
  const Matrix* to_latent_ = nullptr;
  BoundNorm latent_norm_;
  const Matrix* from_latent_ = nullptr;
  Buffers<3> buffers_;
};

}  // namespace

std::unique_ptr<Block> Mixture::declare(const Scope& layer) const {
  return std::make_unique<MixtureBlock>(*this, layer.in(scope));
}

}  // namespace waste::model
