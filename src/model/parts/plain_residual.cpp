#include "model/parts/plain_residual.hpp"

#include "model/scope.hpp"
#include "model/step.hpp"

namespace waste::model {
namespace {

class RunningSum final : public Residual {
 public:
  RunningSum(std::size_t hidden, float scale) : hidden_(hidden), scale_(scale) {}

  std::size_t width() const override { return hidden_; }

  void read(Compute& compute, const Sublayer& sublayer, Rows stream, Rows x) const override {
    normalise(compute, sublayer.norm, stream, x);
  }
  void write(Compute& compute, const Sublayer&, ConstRows y, Rows stream) const override {
    compute.for_each_row(y.count, [&](std::size_t row) { compute.floats().add_scaled(scale_, y[row], stream[row]); });
  }
  void peek(Compute& compute, const Sublayer&, ConstRows, const Sublayer& later, ConstRows stream,
            Rows guess) const override {
    normalise(compute, later.norm, stream, guess);
  }
  void finish(Compute& compute, const BoundNorm& norm, Rows stream, Rows x) const override {
    normalise(compute, norm, stream, x);
  }

 private:
  static void normalise(Compute& compute, const BoundNorm& norm, ConstRows stream, Rows x) {
    compute.for_each_row(x.count, [&](std::size_t row) { norm(compute.floats(), stream[row], x[row]); });
  }

  std::size_t hidden_;
  float scale_;
};

}  // namespace

std::unique_ptr<Residual> PlainResidual::declare(const Scope& scope) const {
  return std::make_unique<RunningSum>(scope.hidden(), scale);
}

}  // namespace waste::model
