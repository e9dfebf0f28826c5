#include "model/parts/grouped_heads.hpp"

#include <algorithm>

#include "model/scope.hpp"

namespace waste::model {
namespace {

class GroupedProjection final : public Projection {
 public:
  GroupedProjection(const GroupedHeads& spec, const Scope& scope)
      : spec_(spec),
        caches_(scope.state().add_caches(spec.key_heads, 2 * spec.width, spec.window)),
        q_(scope.matrix("q_proj", (spec.gate_beside_query ? 2 : 1) * spec.heads * spec.width, scope.hidden())),
        k_(scope.matrix("k_proj", spec.key_heads * spec.width, scope.hidden())),
        v_(spec.values_are_keys ? nullptr : &scope.matrix("v_proj", k_.rows(), scope.hidden())),
        buffers_{{q_.rows(), k_.rows(), k_.rows(), spec.gate_beside_query ? q_.rows() / 2 : 0,
                  spec.window != 0 ? 2 * k_.rows() : 0}} {
    if (!spec.biases) return;
    q_bias_ = &scope.bias("q_proj", q_.rows());
    k_bias_ = &scope.bias("k_proj", k_.rows());
    if (v_ != nullptr) v_bias_ = &scope.bias("v_proj", k_.rows());
  }

  void declare_norms(const Scope& scope) override {
    if (!spec_.query_key_norm) return;
    const auto [span, norm] = *spec_.query_key_norm;
    const bool each_head = span == GroupedHeads::QueryKeyNorm::Span::each_head;
    q_norm_ = scope.norm("q_norm", each_head ? spec_.width : spec_.heads * spec_.width, norm);
    k_norm_ = scope.norm("k_norm", each_head ? spec_.width : k_.rows(), norm);
  }

  Shape shape() const override {
    return {.caches = caches_,
            .heads = spec_.heads,
            .query_width = spec_.width,
            .output_width = spec_.width,
            .key_width = spec_.width,
            .first_value = spec_.width,
            .value_width = spec_.width};
  }
  std::size_t scratch_floats_per_row() const override { return buffers_.floats_per_row(); }

  Heads project(const Step& step, Scratch scratch, ConstRows x, const BoundRotary& rotary) const override {
    const auto [projected, k, v, gates, fresh] = scratch.take(buffers_);
    const Rows q = projected.columns(0, spec_.heads * spec_.width);
    Compute& compute = step.compute;
    const kernels::FloatKernels& floats = compute.floats();
    if (v_ != nullptr) {
      compute.multiply(x, {{q_, projected}, {k_, k}, {*v_, v}});
    } else {
      compute.multiply(x, {{q_, projected}, {k_, k}});
    }
    compute.for_each_row(step.rows(), [&](std::size_t row) {
      if (q_bias_ != nullptr) floats.add_scaled(1, *q_bias_, projected[row]);
      if (k_bias_ != nullptr) floats.add_scaled(1, *k_bias_, k[row]);
      if (v_bias_ != nullptr) floats.add_scaled(1, *v_bias_, v[row]);
      if (v_ == nullptr) std::ranges::copy(k[row], v[row].begin());
      if (spec_.gate_beside_query) part_gates(projected[row], gates[row]);
      if (spec_.query_key_norm) {
        normalise(floats, q_norm_, q_norm_.weight->size, q[row]);
        normalise(floats, k_norm_, k_norm_.weight->size, k[row]);
      }
      if (spec_.value_norm) normalise(floats, {nullptr, *spec_.value_norm}, spec_.width, v[row]);
      for (const std::span<float> heads : {q[row], k[row], v[row]}) clip(heads);
      const Position& position = step.positions[row];
      rotary.rotate(position.index, {{q[row], spec_.width}, {k[row], spec_.width}});
      store(position, 0, k[row], fresh[row]);
      store(position, spec_.width, v[row], fresh[row]);
    });
    return {q, q, spec_.gate_beside_query ? gates : Rows{}, spec_.window != 0 ? fresh : Rows{}};
  }

  void to_keys(Compute&, std::size_t, std::size_t, ConstRows queries, Rows out) const override { copy(queries, out); }
  void from_values(Compute&, std::size_t, std::size_t, ConstRows sums, Rows out) const override { copy(sums, out); }

 private:
  static void copy(ConstRows from, Rows to) {
    for (std::size_t row = 0; row < from.count; ++row) std::ranges::copy(from[row], to[row].begin());
  }

  static void normalise(const kernels::FloatKernels& floats, const BoundNorm& norm, std::size_t width,
                        std::span<float> heads) {
    for (std::size_t first = 0; first < heads.size(); first += width) {
      norm(floats, heads.subspan(first, width), heads.subspan(first, width));
    }
  }

  /// Leaves the queries side by side at the start of `projected`.
  void part_gates(std::span<float> projected, std::span<float> gates) const {
    const std::size_t width = spec_.width;
    for (std::size_t first = 0; first < gates.size(); first += width) {
      std::copy_n(&projected[2 * first + width], width, &gates[first]);
      if (first > 0) std::copy_n(&projected[2 * first], width, &projected[first]);
    }
  }

  void clip(std::span<float> heads) const {
    if (spec_.clip == 0) return;
    for (float& value : heads) value = std::clamp(value, -spec_.clip, spec_.clip);
  }

  /// Each head's values go to its entry, from value `first` on.
  void store(const Position& position, std::size_t first, std::span<const float> heads, std::span<float> fresh) const {
    for (std::size_t head = 0; head < spec_.key_heads; ++head) {
      const std::span<const float> values = heads.subspan(head * spec_.width, spec_.width);
      if (spec_.window == 0) {
        position.state->store(caches_[head], position.index, first, values);
      } else {
        position.state->encode(reinterpret_cast<std::byte*>(&fresh[2 * head * spec_.width]), first, values);
      }
    }
  }

  GroupedHeads spec_;
  Caches caches_;
  const Matrix &q_, &k_;
  const Matrix* v_;
  const Vector *q_bias_ = nullptr, *k_bias_ = nullptr, *v_bias_ = nullptr;
  BoundNorm q_norm_, k_norm_;
  Buffers<5> buffers_;
};

}  // namespace

std::unique_ptr<Projection> GroupedHeads::declare(const Scope& scope) const {
  return std::make_unique<GroupedProjection>(*this, scope);
}

}  // namespace waste::model
