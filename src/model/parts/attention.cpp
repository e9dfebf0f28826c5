#include "model/parts/attention.hpp"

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
    return buffers_.floats_per_row() + projection_->scratch_floats_per_row();
  }
  std::size_t tile_floats_per_row() const override { return AttentionPass::tile_buffers(shape_).floats_per_row(); }

  void forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const override {
    const auto [gate] = scratch.take(buffers_);
    Compute& compute = step.compute;
    const Projection::Heads heads = projection_->project(step, scratch, x, rotary_);
    const Attended attended{shape_.caches, shape_.first_value, heads.fresh,
                            sinks_ != nullptr ? sinks_->values : std::span<const float>()};
    AttentionPass(compute, step.positions, *projection_, heads, attended, score_scale_).run();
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
  Buffers<1> buffers_;
};

}  // namespace

std::unique_ptr<Block> Attention::declare(const Scope& layer) const {
  return std::make_unique<AttentionBlock>(*this, layer.in(scope));
}

}  // namespace waste::model
