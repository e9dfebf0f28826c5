#include "model/parts/grouped_heads.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "model/scope.hpp"

namespace waste::model {
namespace {

class GroupedProjection final : public Projection {
 public:
  GroupedProjection(const GroupedHeads& spec, const Scope& scope)
      : spec_(spec),
        value_width_(spec.value_width != 0 ? spec.value_width : spec.width),
        caches_(scope.state().add_caches(spec.key_heads, spec.width + value_width_, spec.window)) {
    const std::size_t gates = spec.gate_beside_query ? spec.heads * spec.width : 0;
    const std::size_t queries = spec.heads * spec.width + gates;
    const std::size_t keys = spec.key_heads * spec.width;
    const std::size_t values = spec.key_heads * value_width_;
    for (std::size_t shard = 0; shard < spec.fused_shards; ++shard) {
      const std::size_t rows = (queries + keys + values) / spec.fused_shards;
      shards_.push_back(&scope.matrix("qkv_proj." + std::to_string(shard), rows, scope.hidden()));
    }
    if (shards_.empty()) {
      q_ = &scope.matrix("q_proj", queries, scope.hidden());
      k_ = &scope.matrix("k_proj", keys, scope.hidden());
      if (!spec.values_are_keys) v_ = &scope.matrix("v_proj", values, scope.hidden());
    }
    buffers_ = {{queries, keys, values, gates, gates, spec.window != 0 ? keys + values : 0,
                 shards_.empty() ? 0 : shards_.front()->rows(),
                 value_width_ != spec.width ? spec.heads * value_width_ : 0}};
    if (!spec.biases) return;
    q_bias_ = &scope.bias("q_proj", queries);
    k_bias_ = &scope.bias("k_proj", keys);
    if (!spec.values_are_keys) v_bias_ = &scope.bias("v_proj", values);
  }

  void declare_norms(const Scope& scope) override {
    if (!spec_.query_key_norm) return;
    const auto [span, norm] = *spec_.query_key_norm;
    const bool each_head = span == GroupedHeads::QueryKeyNorm::Span::each_head;
    q_norm_ = scope.norm("q_norm", each_head ? spec_.width : spec_.heads * spec_.width, norm);
    k_norm_ = scope.norm("k_norm", each_head ? spec_.width : spec_.key_heads * spec_.width, norm);
  }

  Shape shape() const override {
    return {.caches = caches_,
            .heads = spec_.heads,
            .query_width = spec_.width,
            .output_width = value_width_,
            .key_width = spec_.width,
            .first_value = spec_.width,
            .value_width = value_width_};
  }
  std::size_t scratch_floats_per_row() const override { return buffers_.floats_per_row(); }

  Heads project(const Step& step, Scratch scratch, ConstRows x, const BoundRotary& rotary) const override {
    const auto [projected, k, v, parted, gates, fresh, fused, outputs] = scratch.take(buffers_);
    const Rows q = spec_.gate_beside_query ? parted : projected;
    Compute& compute = step.compute;
    if (!shards_.empty()) {
      multiply_shards(compute, x, fused, {projected, k, v});
    } else if (v_ != nullptr) {
      compute.multiply(x, {{*q_, projected}, {*k_, k}, {*v_, v}});
    } else {
      compute.multiply(x, {{*q_, projected}, {*k_, k}});
    }
    // A few rows are divided by key heads too, unless a norm spans them all.
    const bool has_wide_norm =
        spec_.query_key_norm && spec_.query_key_norm->span != GroupedHeads::QueryKeyNorm::Span::each_head;
    const std::size_t shares =
        has_wide_norm ? 1 : std::min<std::size_t>(spec_.key_heads, divide_up(compute.workers(), step.rows()));
    compute.parallel_for(step.rows() * shares, [&](std::size_t task, std::size_t) {
      const std::size_t row = task / shares;
      const std::size_t first = task % shares * spec_.key_heads / shares;
      const std::size_t end = (task % shares + 1) * spec_.key_heads / shares;
      finish_heads(compute.floats(), step.positions[row], rotary, {first, end},
                   {projected[row], q[row], k[row], v[row], gates[row], fresh[row]});
    });
    return {q, outputs.width != 0 ? outputs : q, spec_.gate_beside_query ? gates : Rows{},
            spec_.window != 0 ? fresh : Rows{}};
  }

  void to_keys(Compute&, std::size_t, std::size_t, ConstRows queries, Rows out) const override { copy(queries, out); }
  void from_values(Compute&, std::size_t, std::size_t, ConstRows sums, Rows out) const override { copy(sums, out); }

 private:
  /// Some consecutive key heads, with the query heads that they serve.
  struct KeyHeads {
    std::size_t first, end;
  };
  /// One row of each buffer.
  struct Row {
    std::span<float> projected, q, k, v, gates, fresh;
  };

  void multiply_shards(Compute& compute, ConstRows x, Rows fused, std::initializer_list<Rows> parts) const {
    for (std::size_t shard = 0; shard < shards_.size(); ++shard) {
      compute.multiply(x, {{*shards_[shard], fused}});
      compute.for_each_row(x.count, [&](std::size_t row) {
        const float* from = fused[row].data();
        for (const Rows& part : parts) {
          const std::size_t width = part.width / shards_.size();
          std::copy_n(from, width, &part[row][shard * width]);
          from += width;
        }
      });
    }
  }

  /// All that lies between the projections and the cache.
  void finish_heads(const kernels::FloatKernels& floats, const Position& position, const BoundRotary& rotary,
                    KeyHeads heads, const Row& row) const {
    const auto part = [&](auto all) {
      const std::size_t width = all.size() / spec_.key_heads;
      return all.subspan(heads.first * width, (heads.end - heads.first) * width);
    };
    const std::span<float> q = part(row.q);
    const std::span<float> k = part(row.k);
    const std::span<float> v = part(row.v);
    if (q_bias_ != nullptr) floats.add_scaled(1, part(q_bias_->values), part(row.projected));
    if (k_bias_ != nullptr) floats.add_scaled(1, part(k_bias_->values), k);
    if (v_bias_ != nullptr) floats.add_scaled(1, part(v_bias_->values), v);
    if (spec_.values_are_keys) std::ranges::copy(k, v.begin());
    if (spec_.value_scale != 1) floats.scale(spec_.value_scale, v, v);
    if (spec_.gate_beside_query) part_gates(part(row.projected), q, part(row.gates));
    if (spec_.query_key_norm) {
      normalise(floats, q_norm_, q_norm_.weight->size, q);
      normalise(floats, k_norm_, k_norm_.weight->size, k);
    }
    if (spec_.value_norm) normalise(floats, {nullptr, *spec_.value_norm}, value_width_, v);
    for (const std::span<float> values : {q, k, v}) clip(values);
    rotary.rotate(position.index, {{q, spec_.width}, {k, spec_.width}});
    for (std::size_t head = heads.first; head < heads.end; ++head) {
      store(position, head, 0, row.k, row.fresh);
      store(position, head, spec_.width, row.v, row.fresh);
    }
  }

  static void copy(ConstRows from, Rows to) {
    for (std::size_t row = 0; row < from.count; ++row) std::ranges::copy(from[row], to[row].begin());
  }

  static void normalise(const kernels::FloatKernels& floats, const BoundNorm& norm, std::size_t width,
                        std::span<float> heads) {
    for (std::size_t first = 0; first < heads.size(); first += width) {
      norm(floats, heads.subspan(first, width), heads.subspan(first, width));
    }
  }

  /// In `projected`, each head's query is followed by its gate.
  void part_gates(std::span<const float> projected, std::span<float> queries, std::span<float> gates) const {
    const std::size_t width = spec_.width;
    for (std::size_t first = 0; first < gates.size(); first += width) {
      std::copy_n(&projected[2 * first], width, &queries[first]);
      std::copy_n(&projected[2 * first + width], width, &gates[first]);
    }
  }

  void clip(std::span<float> heads) const {
    if (spec_.clip == 0) return;
    for (float& value : heads) value = std::clamp(value, -spec_.clip, spec_.clip);
  }

  /// One head's values go to its entry, from value `first` on.
  void store(const Position& position, std::size_t head, std::size_t first, std::span<const float> heads,
             std::span<float> fresh) const {
    const std::size_t width = heads.size() / spec_.key_heads;
    const std::span<const float> values = heads.subspan(head * width, width);
    if (spec_.window == 0) {
      position.state->store(caches_[head], position.index, first, values);
    } else {
      position.state->encode(reinterpret_cast<std::byte*>(&fresh[head * caches_.first.width]), first, values);
    }
  }

  GroupedHeads spec_;
  std::size_t value_width_;
  Caches caches_;
  const Matrix *q_ = nullptr, *k_ = nullptr, *v_ = nullptr;
  std::vector<const Matrix*> shards_;
  const Vector *q_bias_ = nullptr, *k_bias_ = nullptr, *v_bias_ = nullptr;
  BoundNorm q_norm_, k_norm_;
  Buffers<8> buffers_;
};

}  // namespace

std::unique_ptr<Projection> GroupedHeads::declare(const Scope& scope) const {
  return std::make_unique<GroupedProjection>(*this, scope);
}

}  // namespace waste::model
