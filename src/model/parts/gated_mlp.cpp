#include "model/parts/gated_mlp.hpp"

#include "model/scope.hpp"

namespace waste::model {
namespace {

class GatedMlpBlock final : public Block {
 public:
  GatedMlpBlock(const GatedMlp& spec, const Scope& scope, const Vector* weight)
      : activation_(spec.activation),
        weight_(weight),
        gate_(scope.matrix("gate_proj", spec.inner, scope.hidden())),
        up_(scope.matrix("up_proj", spec.inner, scope.hidden())),
        down_(scope.output("down_proj", spec.inner)),
        buffers_{{spec.inner, spec.inner}} {}

  const char* kind() const override { return "dense"; }
  std::size_t scratch_floats_per_row() const override { return buffers_.floats_per_row(); }

  void forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const override {
    const auto [gate, up] = scratch.take(buffers_);
    step.compute.multiply(x, {{gate_, gate}, {up_, up}});
    step.compute.for_each_row(step.rows(), [&](std::size_t row) {
      step.compute.floats().activate(activation_, gate[row], up[row], gate[row]);
    });
    step.compute.multiply(gate, {{down_, y}});
    if (weight_ == nullptr) return;
    step.compute.for_each_row(step.rows(), [&](std::size_t row) {
      float share = step.compute.floats().dot(*weight_, x[row]);
      step.compute.floats().sigmoid({&share, 1});
      step.compute.floats().scale(share, y[row], y[row]);
    });
  }

 private:
  kernels::Activation activation_;
  const Vector* weight_;
  const Matrix &gate_, &up_, &down_;
  Buffers<2> buffers_;
};

}  // namespace

std::unique_ptr<Block> GatedMlp::declare(const Scope& layer) const {
  const TensorNeed row{
      .name = weight + ".weight", .shape = {1, layer.hidden()}, .noise = spread_for_products(layer.hidden())};
  return std::make_unique<GatedMlpBlock>(*this, layer.in(scope), weight.empty() ? nullptr : &layer.vector(row));
}

}  // namespace waste::model
