#include "model/mixture.hpp"

#include <utility>

namespace waste::model {

Mixture::Mixture(Mixture* previous, const Vector& input_norm, const Router& router, std::unique_ptr<Block> shared,
                 const ExpertLatent& latent)
    : bank_(previous != nullptr ? previous->bank_ + 1 : 0),
      input_norm_(input_norm),
      router_(router),
      shared_(std::move(shared)),
      latent_(latent),
      buffers_{{router.score_width(), input_norm.size, latent.down != nullptr ? latent.down->rows() : 0}} {
  if (previous != nullptr) previous->next_ = this;
}

std::size_t Mixture::scratch_floats_per_row() const {
  return buffers_.floats_per_row() + (shared_ ? shared_->scratch_floats_per_row() : 0);
}

void Mixture::forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const {
  const auto [scores, spare, narrow] = scratch.take(buffers_);
  Compute& compute = step.compute;
  const bool has_latent = latent_.down != nullptr;
  const Rows routed = shared_ ? spare : y;

  router_.route(compute, x, scores, step.route_ids, step.route_weights);
  const auto predictor = [&](std::size_t bank, std::size_t width, std::span<std::uint32_t> ids) {
    predict(compute, bank, x, spare, scores, ids.first(step.rows() * width));
  };
  const auto meanwhile = [&] {
    if (shared_) shared_->forward(step, scratch, x, y);
    if (has_latent) compute.multiply(x, {{*latent_.down, narrow}});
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

  if (latent_.norm != nullptr) {
    compute.for_each_row(step.rows(), [&](std::size_t row) {
      compute.floats().rms_norm(narrow[row], *latent_.norm, latent_.epsilon, narrow[row]);
    });
  }
  if (has_latent) compute.multiply(narrow, {{*latent_.up, routed}});
  if (shared_) {
    compute.for_each_row(step.rows(), [&](std::size_t row) { compute.floats().add_scaled(1, routed[row], y[row]); });
  }
}

void Mixture::predict(Compute& compute, std::size_t bank, ConstRows x, Rows guess, Rows scores,
                      std::span<std::uint32_t> ids) const {
  const Mixture* later = this;
  while (later->bank_ < bank) later = later->next_;
  // The later router was trained behind its own norm, so that one's weights take the place of this one's.
  const float* from = input_norm_.values.data();
  const float* to = later->input_norm_.values.data();
  compute.for_each_row(x.count, [&](std::size_t row) {
    const float* in = x[row].data();
    float* out = guess[row].data();
    for (std::size_t i = 0; i < x.width; ++i) out[i] = in[i] * to[i] / (from[i] + static_cast<float>(from[i] == 0));
  });
  later->router_.route(compute, guess, scores, ids, {});
}

}  // namespace waste::model
