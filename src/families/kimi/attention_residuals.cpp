#include "families/kimi/attention_residuals.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "model/scope.hpp"
#include "model/step.hpp"

namespace waste::families {
namespace {

using namespace model;

/// A row of the stream is the running sum, the finished sums, and room for their shares in a mix.
class MixedSums final : public Residual {
 public:
  MixedSums(const AttentionResiduals& spec, std::size_t hidden) : spec_(spec), hidden_(hidden) {}

  void declare_sublayer(const Scope& layer, std::size_t place) override {
    declare_mix(layer, place == 0 ? "self_attention_res" : "mlp_res",
                place == 0 && layer.layer() % spec_.block_layers == 0);
  }
  void declare_finish(const Scope& scope) override { declare_mix(scope, "model.output_attn_res", false); }
  std::size_t width() const override { return (finished_ + 1) * (hidden_ + 1); }

  void read(Compute& compute, Scratch, const Sublayer& sublayer, const Streams& stream, Rows x) const override {
    read_mix(compute, mixes_[sublayer.index], sublayer.norm, stream, x);
  }

  void write(Compute& compute, const Sublayer&, ConstRows y, const Streams& stream) const override {
    compute.for_each_row(y.count,
                         [&](std::size_t row) { compute.floats().add_scaled(1, y[row], stream[row].first(hidden_)); });
  }

  /// The current mix stands for the later one, which would cost a norm for every sum. The later router was trained
  /// behind its own norm, so that one's weights take the place of this one's.
  void peek(Compute& compute, Scratch, const Sublayer& current, ConstRows x, const Sublayer& later, const Streams&,
            Rows guess) const override {
    const float* from = current.norm.weight->values.data();
    const float* to = later.norm.weight->values.data();
    compute.for_each_row(x.count, [&](std::size_t row) {
      const float* in = x[row].data();
      float* out = guess[row].data();
      for (std::size_t i = 0; i < x.width; ++i) out[i] = in[i] * to[i] / (from[i] + static_cast<float>(from[i] == 0));
    });
  }

  void finish(Compute& compute, Scratch, const BoundNorm& norm, const Streams& stream, Rows x) const override {
    read_mix(compute, mixes_.back(), norm, stream, x);
  }

 private:
  struct Mix {
    BoundNorm norm;
    const Vector* score;
    std::size_t finished;
    bool starts_block;  ///< after it the running sum is finished, and a new one starts from zero
  };

  void declare_mix(const Scope& scope, const std::string& name, bool starts_block) {
    const BoundNorm norm = scope.norm(name + "_norm", hidden_, spec_.norm);
    const Vector& score =
        scope.vector({.name = name + "_proj.weight", .shape = {1, hidden_}, .noise = spread_for_products(hidden_)});
    mixes_.push_back({norm, &score, finished_, starts_block});
    if (starts_block) ++finished_;
  }

  void read_mix(Compute& compute, const Mix& mix, const BoundNorm& norm, const Streams& stream, Rows x) const {
    compute.for_each_row(x.count, [&](std::size_t row) {
      mix_row(compute.floats(), mix, stream[row], x[row]);
      norm(compute.floats(), x[row], x[row]);
    });
  }

  void mix_row(const kernels::FloatKernels& floats, const Mix& mix, std::span<float> stream, std::span<float> x) const {
    const std::span<float> running = stream.first(hidden_);
    const auto finished = [&](std::size_t i) { return stream.subspan((i + 1) * hidden_, hidden_); };
    const auto member = [&](std::size_t i) { return i < mix.finished ? finished(i) : running; };
    const std::span<float> shares = stream.last(mix.finished + 1);
    for (std::size_t i = 0; i < shares.size(); ++i) {
      mix.norm(floats, member(i), x);
      shares[i] = floats.dot(*mix.score, x);
    }
    floats.softmax(shares);
    floats.scale(shares[0], member(0), x);
    for (std::size_t i = 1; i < shares.size(); ++i) floats.add_scaled(shares[i], member(i), x);

    if (mix.starts_block) {
      std::ranges::copy(running, finished(mix.finished).begin());
      std::ranges::fill(running, 0.0F);
    }
  }

  AttentionResiduals spec_;
  std::size_t hidden_;
  std::size_t finished_ = 0;
  std::vector<Mix> mixes_;  ///< one for each sublayer, then the head's
};

}  // namespace

std::unique_ptr<Residual> AttentionResiduals::declare(const Scope& scope) const {
  return std::make_unique<MixedSums>(*this, scope.hidden());
}

}  // namespace waste::families
