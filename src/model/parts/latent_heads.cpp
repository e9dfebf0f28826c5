#include "model/parts/latent_heads.hpp"

#include <algorithm>

#include "model/scope.hpp"

namespace waste::model {
namespace {

class LatentProjection final : public Projection {
 public:
  LatentProjection(const LatentHeads& spec, const Scope& scope)
      : spec_(spec),
        query_width_(spec.key_width + spec.shared_width),
        caches_(scope.state().add_caches(1, spec.latent_width + spec.shared_width)),
        query_(spec.query_rank > 0 ? scope.matrix("q_a_proj", spec.query_rank, scope.hidden())
                                   : scope.matrix("q_proj", spec.heads * query_width_, scope.hidden())),
        entry_(scope.matrix("kv_a_proj_with_mqa", caches_.first.width, scope.hidden())),
        query_up_(spec.query_rank > 0 ? &scope.matrix("q_b_proj", spec.heads * query_width_, spec.query_rank)
                                      : nullptr),
        buffers_{{spec.query_rank, spec.heads * query_width_, entry_.rows(), spec.heads * spec.value_width}} {
    if (!spec.biases) return;
    if (query_up_ != nullptr) query_bias_ = &scope.bias("q_a_proj", query_.rows());
    entry_bias_ = &scope.bias("kv_a_proj_with_mqa", entry_.rows());
  }

  void declare_expansion(const Scope& scope) override {
    expansion_ = &scope.matrix("kv_b_proj", first_row(spec_.heads), spec_.latent_width, Matrix::Access::by_head);
  }
  void declare_norms(const Scope& scope) override {
    if (query_up_ != nullptr) query_norm_ = scope.norm("q_a_layernorm", spec_.query_rank, spec_.norm);
    latent_norm_ = scope.norm("kv_a_layernorm", spec_.latent_width, spec_.norm);
  }

  Shape shape() const override {
    return {.caches = caches_,
            .heads = spec_.heads,
            .query_width = query_width_,
            .output_width = spec_.value_width,
            .key_width = entry_.rows(),
            .first_value = 0,
            .value_width = spec_.latent_width};
  }
  std::size_t scratch_floats_per_row() const override { return buffers_.floats_per_row(); }

  Heads project(const Step& step, Scratch scratch, ConstRows x, const BoundRotary& rotary) const override {
    const auto [low_query, q, entry, outputs] = scratch.take(buffers_);
    Compute& compute = step.compute;
    compute.multiply(x, {{query_, query_up_ != nullptr ? low_query : q}, {entry_, entry}});
    if (query_up_ != nullptr) {
      compute.for_each_row(step.rows(), [&](std::size_t row) {
        if (query_bias_ != nullptr) compute.floats().add_scaled(1, *query_bias_, low_query[row]);
        query_norm_(compute.floats(), low_query[row], low_query[row]);
      });
      compute.multiply(low_query, {{*query_up_, q}});
    }
    compute.for_each_row(step.rows(), [&](std::size_t row) {
      const Position& position = step.positions[row];
      const std::span<float> latent = entry[row].first(spec_.latent_width);
      if (entry_bias_ != nullptr) compute.floats().add_scaled(1, *entry_bias_, entry[row]);
      latent_norm_(compute.floats(), latent, latent);
      rotary.rotate(position.index, {{q[row].subspan(spec_.key_width), query_width_},
                                     {entry[row].last(spec_.shared_width), spec_.shared_width}});
      position.state->store(caches_.first, position.index, 0, entry[row]);
    });
    compute.announce(*expansion_, entry.columns(0, spec_.latent_width));
    return {.queries = q, .outputs = outputs, .low_queries = low_query};
  }

  void to_keys(Compute& compute, std::size_t worker, std::size_t head, ConstRows queries, Rows out) const override {
    compute.multiply_transposed_on(worker, expansion_->stored.slice(first_row(head), spec_.key_width),
                                   queries.columns(0, spec_.key_width), out.columns(0, spec_.latent_width));
    for (std::size_t row = 0; row < queries.count; ++row) {
      std::ranges::copy(queries[row].last(spec_.shared_width), out[row].last(spec_.shared_width).begin());
    }
  }

  void from_values(Compute& compute, std::size_t worker, std::size_t head, ConstRows sums, Rows out) const override {
    compute.multiply_on(worker, expansion_->stored.slice(first_row(head) + spec_.key_width, spec_.value_width), sums,
                        out);
  }

 private:
  /// In the expansion, where each head has its keys' rows and then its values'.
  std::size_t first_row(std::size_t head) const { return head * (spec_.key_width + spec_.value_width); }

  LatentHeads spec_;
  std::size_t query_width_;
  Caches caches_;
  const Matrix &query_, &entry_;
  const Matrix* query_up_;
  const Matrix* expansion_ = nullptr;
  const Vector *query_bias_ = nullptr, *entry_bias_ = nullptr;
  BoundNorm query_norm_, latent_norm_;
  Buffers<4> buffers_;
};

}  // namespace

std::unique_ptr<Projection> LatentHeads::declare(const Scope& scope) const {
  return std::make_unique<LatentProjection>(*this, scope);
}

}  // namespace waste::model
