#include "families/gemma/normed.hpp"

#include "model/scope.hpp"

namespace waste::families {
namespace {

using namespace model;

class NormedBlock final : public Block {
 public:
  NormedBlock(const Normed& spec, const Scope& scope)
      : factors_(spec.input_factors.empty() ? nullptr : &scope.factors(spec.input_factors, scope.hidden())),
        inner_(spec.part.declare(scope)),
        norm_(scope.norm(spec.norm_name, scope.hidden(), spec.norm)),
        buffers_{{factors_ != nullptr ? scope.hidden() : 0}} {}

  const char* kind() const override { return inner_->kind(); }
  const BoundRouter* router() const override { return inner_->router(); }
  std::size_t tile_floats_per_row() const override { return inner_->tile_floats_per_row(); }
  Reading reading(std::size_t position) const override { return inner_->reading(position); }
  std::size_t scratch_floats_per_row() const override {
    return buffers_.floats_per_row() + inner_->scratch_floats_per_row();
  }

  void forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const override {
    const auto [weighted] = scratch.take(buffers_);
    Compute& compute = step.compute;
    if (factors_ != nullptr) compute.scale_columns(x, *factors_, weighted);
    inner_->forward(step, scratch, factors_ != nullptr ? weighted : x, y);
    compute.for_each_row(y.count, [&](std::size_t row) { norm_(compute.floats(), y[row], y[row]); });
  }

 private:
  const Vector* factors_;
  std::unique_ptr<Block> inner_;
  BoundNorm norm_;
  Buffers<1> buffers_;
};

}  // namespace

std::unique_ptr<Block> Normed::declare(const Scope& layer) const { return std::make_unique<NormedBlock>(*this, layer); }

}  // namespace waste::families
