#include "model/parts/attention.hpp"

#include <algorithm>
#include <cmath>

#include "model/parts/attention_pass.hpp"
#include "model/scope.hpp"

namespace waste::model {
namespace {

class AttentionBlock final : public Block {
 public:
  AttentionBlock(const Attention& spec, const Scope& scope)
      : projection_(spec.heads.declare(scope)),
        shape_(projection_->shape()),
        rotary_(spec.rotary),
        score_scale_(spec.score_scale.value_or(1 / std::sqrt(static_cast<float>(shape_.query_width)))) {
    const std::size_t width = shape_.heads * shape_.output_width;
    if (spec.indexer) {
      indexer_.emplace(*spec.indexer, scope);
      staged_ = {{shape_.heads * std::max(shape_.key_width, shape_.value_width)}};
    }
    if (spec.gate != Attention::Gate::none) {
      gate_ = &scope.matrix("g_proj", spec.gate == Attention::Gate::each_head ? shape_.heads : width, scope.hidden());
      buffers_ = {{gate_->rows()}};
    }
    projection_->declare_expansion(scope);
    out_ = &scope.output("o_proj", width);
    projection_->declare_norms(scope);
    if (spec.output_bias) out_bias_ = &scope.bias("o_proj", scope.hidden());
    if (spec.sinks) sinks_ = &scope.vector({.name = "sinks", .shape = {shape_.heads}});
  }

  const char* kind() const override { return "attention"; }
  std::size_t scratch_floats_per_row() const override {
    return buffers_.floats_per_row() + projection_->scratch_floats_per_row() +
           (indexer_ ? std::max(indexer_->scratch_floats_per_row(), staged_.floats_per_row()) : 0);
  }
  std::size_t tile_floats_per_row() const override {
    return std::max(AttentionPass::tile_buffers(shape_).floats_per_row(),
                    indexer_ ? indexer_->tile_floats_per_row() : 0);
  }
  Reading reading(std::size_t position) const override {
    if (!indexer_) return shape_.reading(Attended{shape_.caches}.entries_seen(position));
    return shape_.reading(indexer_->choice().entries_seen(position)) + indexer_->reading(position);
  }
  void settle(const kernels::FloatKernels&, State& state) const override {
    if (indexer_) indexer_->settle(state);
  }

  void forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const override {
    const auto [gate] = scratch.take(buffers_);
    Compute& compute = step.compute;
    const Projection::Heads heads = projection_->project(step, scratch, x, rotary_);
    const Scratch rest = scratch.after(projection_->scratch_floats_per_row());
    if (indexer_) indexer_->choose(step, rest, x, heads.low_queries);
    const Attended attended{.caches = shape_.caches,
                            .first_value = shape_.first_value,
                            .fresh = heads.fresh,
                            .sinks = sinks_ != nullptr ? sinks_->values : std::span<const float>(),
                            .choice = choice_for(step)};
    if (attended.is_by_position() && compute.arithmetic() == kernels::Arithmetic::matmul) {
      attend_staged(step, rest, heads, attended);
    } else {
      AttentionPass(compute, step.positions, *projection_, heads, attended, score_scale_).run();
    }
    if (heads.fresh.count > 0) advance_rings(step, attended);
    if (heads.gates.count > 0) apply_gates(compute, heads.gates, heads.outputs);
    if (gate_ != nullptr) {
      compute.multiply(x, {{*gate_, gate}});
      apply_gates(compute, gate, heads.outputs);
    }
    compute.multiply(heads.outputs, {{*out_, y}});
    if (out_bias_ != nullptr) {
      compute.for_each_row(y.count, [&](std::size_t row) { compute.floats().add_scaled(1, *out_bias_, y[row]); });
    }
  }

 private:
  /// Null while every position keeps all. Attention then gives the same bits without it, and can share more.
  const Choice* choice_for(const Step& step) const {
    const auto keeps_all = [&](const Position& position) { return indexer_->choice().keeps_all(position.index); };
    return !indexer_ || std::ranges::all_of(step.positions, keeps_all) ? nullptr : &indexer_->choice();
  }

  /// Tiles of one position would unpack each head's matrices for every row, so those products come before and after.
  void attend_staged(const Step& step, Scratch scratch, const Projection::Heads& heads,
                     const Attended& attended) const {
    const Rows staged = scratch.take(staged_)[0];
    Projection::Shape shape = shape_;
    shape.query_width = shape.output_width = staged.width / shape_.heads;
    Compute& compute = step.compute;
    const auto for_each_head = [&](const auto& body) {
      const std::size_t pieces = divide_up(step.rows(), Compute::tile_rows);
      compute.parallel_for(shape_.heads * pieces, [&](std::size_t task, std::size_t worker) {
        const std::size_t first = task % pieces * Compute::tile_rows;
        const AttentionTile tile{.worker = worker,
                                 .first_head = task / pieces,
                                 .first_row = first,
                                 .tokens = std::min(Compute::tile_rows, step.rows() - first)};
        body(tile, tile.in_step(staged, 0, shape.query_width));
      });
    };
    for_each_head([&](const AttentionTile& tile, Rows own) {
      projection_->to_keys(compute, tile.worker, tile.first_head, tile.in_step(heads.queries, 0, shape_.query_width),
                           own.columns(0, shape_.key_width));
    });
    const Projection::Heads in_place{.queries = staged, .outputs = staged};
    AttentionPass(compute, step.positions, shape, in_place, attended, score_scale_).run();
    for_each_head([&](const AttentionTile& tile, Rows own) {
      projection_->from_values(compute, tile.worker, tile.first_head, own.columns(0, shape_.value_width),
                               tile.in_step(heads.outputs, 0, shape_.output_width));
    });
  }

  /// There is a gate for each output, or for each head.
  void apply_gates(Compute& compute, Rows gates, Rows outputs) const {
    const kernels::FloatKernels& floats = compute.floats();
    compute.for_each_row(outputs.count, [&](std::size_t row) {
      if (gates.width == outputs.width) return floats.sigmoid_gate(gates[row], outputs[row]);
      floats.sigmoid(gates[row]);
      for (std::size_t head = 0; head < shape_.heads; ++head) {
        const std::span<float> output = outputs[row].subspan(head * shape_.output_width, shape_.output_width);
        floats.scale(gates[row][head], output, output);
      }
    });
  }

  std::unique_ptr<Projection> projection_;
  Projection::Shape shape_;
  BoundRotary rotary_;
  float score_scale_;
  const Matrix* gate_ = nullptr;
  const Matrix* out_ = nullptr;
  const Vector* out_bias_ = nullptr;
  const Vector* sinks_ = nullptr;
  std::optional<BoundIndexer> indexer_;
  Buffers<1> buffers_, staged_;
};

}  // namespace

std::unique_ptr<Block> Attention::declare(const Scope& layer) const {
  return std::make_unique<AttentionBlock>(*this, layer.in(scope));
}

}  // namespace waste::model
