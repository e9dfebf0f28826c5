#pragma once

#include <string>

#include "model/step.hpp"
#include "model/weights.hpp"

namespace waste::model {

/// down · φ(gate · x, up · x) with trunk matrices: a dense layer, or the shared experts.
class GatedMlp final : public Block {
 public:
  GatedMlp(std::size_t hidden, std::size_t intermediate, kernels::Activation activation, const std::string& scope,
           Weights& weights)
      : activation_(activation),
        gate_(weights.matrix(scope + "gate_proj.weight", intermediate, hidden)),
        up_(weights.matrix(scope + "up_proj.weight", intermediate, hidden)),
        down_(weights.matrix(scope + "down_proj.weight", hidden, intermediate)),
        buffers_{{intermediate, intermediate}} {}

  std::size_t scratch_floats_per_row() const override { return buffers_.floats_per_row(); }

  void forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const override {
    const auto [gate, up] = scratch.take(buffers_);
    step.compute.multiply(x, {{gate_, gate}, {up_, up}});
    step.compute.for_each_row(step.rows(), [&](std::size_t row) {
      step.compute.floats().activate(activation_, gate[row], up[row], gate[row]);
    });
    step.compute.multiply(gate, {{down_, y}});
  }

 private:
  kernels::Activation activation_;
  const Matrix &gate_, &up_, &down_;
  Buffers<2> buffers_;
};

}  // namespace waste::model
