#include "model/parts/plain_residual.hpp"

#include <utility>
#include <vector>

#include "model/scope.hpp"
#include "model/step.hpp"

namespace waste::model {
namespace {

class RunningSum final : public Residual {
 public:
  RunningSum(PlainResidual spec, std::size_t hidden) : spec_(std::move(spec)), hidden_(hidden) {}

  void declare_sublayer(const Scope& layer, std::size_t place) override {
    factors_.push_back(place == 1 && !spec_.layer_factor.empty() ? &layer.factors(spec_.layer_factor, 1) : nullptr);
  }
  std::size_t width() const override { return hidden_; }

  void read(Compute& compute, Scratch, const Sublayer& sublayer, const Streams& stream, Rows x) const override {
    normalise(compute, sublayer.norm, stream, x);
  }
  void write(Compute& compute, const Sublayer& sublayer, ConstRows y, const Streams& stream) const override {
    const Vector* factor = factors_[sublayer.index];
    compute.for_each_row(y.count, [&](std::size_t row) {
      compute.floats().add_scaled(spec_.scale, y[row], stream[row]);
      if (factor != nullptr) compute.floats().scale(factor->values[0], stream[row], stream[row]);
    });
  }
  void peek(Compute& compute, Scratch, const Sublayer&, ConstRows, const Sublayer& later, const Streams& stream,
            Rows guess) const override {
    normalise(compute, later.norm, stream, guess);
  }
  void finish(Compute& compute, Scratch, const BoundNorm& norm, const Streams& stream, Rows x) const override {
    normalise(compute, norm, stream, x);
  }

 private:
  static void normalise(Compute& compute, const BoundNorm& norm, const Streams& stream, Rows x) {
    compute.for_each_row(x.count, [&](std::size_t row) { norm(compute.floats(), stream[row], x[row]); });
  }

  PlainResidual spec_;
  std::size_t hidden_;
  std::vector<const Vector*> factors_;  ///< by sublayer; null where there is none
};

}  // namespace

std::unique_ptr<Residual> PlainResidual::declare(const Scope& scope) const {
  return std::make_unique<RunningSum>(*this, scope.hidden());
}

}  // namespace waste::model
