#include "model/parts/grouped_heads.hpp"

#include <algorithm>

#include "model/scope.hpp"

namespace waste::model {
namespace {

class GroupedProjection final : public Projection {
 public:
  GroupedProjection(const GroupedHeads& spec, const Scope& scope)
      : spec_(spec),
        caches_(scope.state().add_caches(spec.key_heads, 2 * spec.width)),
        q_(scope.matrix("q_proj", spec.heads * spec.width, scope.hidden())),
        k_(scope.matrix("k_proj", spec.key_heads * spec.width, scope.hidden())),
        v_(scope.matrix("v_proj", k_.rows(), scope.hidden())),
        buffers_{{q_.rows(), k_.rows(), v_.rows()}} {}

  void declare_norms(const Scope& scope) override {
    if (!spec_.query_key_norm) return;
    const auto [span, norm] = *spec_.query_key_norm;
    const bool each_head = span == GroupedHeads::QueryKeyNorm::Span::each_head;
    q_norm_ = scope.norm("q_norm", each_head ? spec_.width : q_.rows(), norm);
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
    const auto [q, k, v] = scratch.take(buffers_);
    Compute& compute = step.compute;
    const std::size_t width = spec_.width;
    compute.multiply(x, {{q_, q}, {k_, k}, {v_, v}});
    compute.for_each_row(step.rows(), [&](std::size_t row) {
      normalise_and_clip(compute.floats(), q_norm_, q[row]);
      normalise_and_clip(compute.floats(), k_norm_, k[row]);
      normalise_and_clip(compute.floats(), {}, v[row]);
      const Position& position = step.positions[row];
      rotary.rotate(position.index, {{q[row], width}, {k[row], width}});
      for (std::size_t head = 0; head < spec_.key_heads; ++head) {
        position.state->store(caches_[head], position.index, 0, k[row].subspan(head * width, width));
        position.state->store(caches_[head], position.index, width, v[row].subspan(head * width, width));
      }
    });
    return {.queries = q, .outputs = q};
  }

  void to_keys(Compute&, std::size_t, std::size_t, ConstRows queries, Rows out) const override { copy(queries, out); }
  void from_values(Compute&, std::size_t, std::size_t, ConstRows sums, Rows out) const override { copy(sums, out); }

 private:
  static void copy(ConstRows from, Rows to) {
    for (std::size_t row = 0; row < from.count; ++row) std::ranges::copy(from[row], to[row].begin());
  }

  void normalise_and_clip(const kernels::FloatKernels& floats, const BoundNorm& norm, std::span<float> heads) const {
    for (std::size_t first = 0; norm.weight != nullptr && first < heads.size(); first += norm.weight->size) {
      const std::span<float> run = heads.subspan(first, norm.weight->size);
      norm(floats, run, run);
    }
    if (spec_.clip > 0) {
      for (float& value : heads) value = std::clamp(value, -spec_.clip, spec_.clip);
    }
  }

  GroupedHeads spec_;
  Caches caches_;
  const Matrix &q_, &k_, &v_;
  BoundNorm q_norm_, k_norm_;
  Buffers<3> buffers_;
};

}  // namespace

std::unique_ptr<Projection> GroupedHeads::declare(const Scope& scope) const {
  return std::make_unique<GroupedProjection>(*this, scope);
}

}  // namespace waste::model
