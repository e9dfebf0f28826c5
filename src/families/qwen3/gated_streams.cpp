#include "families/qwen3/gated_streams.hpp"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "model/scope.hpp"
#include "model/step.hpp"

namespace waste::families {
namespace {

using namespace model;

/// A row of the stream is the streams, then the weights with which the present sublayer writes them.
class GatedSums final : public Residual {
 public:
  GatedSums(GatedStreams spec, std::size_t hidden)
      : spec_(std::move(spec)), hidden_(hidden), all_(spec_.streams * hidden), buffers_{{all_, spec_.rank, all_}} {}

  void declare_sublayer(const Scope& layer, std::size_t place) override {
    if (spec_.direct_layers.contains(layer.layer()) && place-- == 0) {
      gates_.emplace_back();
      return;
    }
    const Scope scope = layer.in(place == 0 ? "attn_hyper_connection" : "mlp_hyper_connection");
    Gate gate = declare_gate(scope, place == 0 ? Matrix::Access::whole : Matrix::Access::any_time, TensorRole::matrix);
    gate.write = &scope.vector(
        {.name = "block_inject_weight.weight", .shape = {spec_.streams, all_}, .noise = spread_for_products(all_)});
    gates_.emplace_back(gate);
  }
  void declare_finish(const Scope& scope) override {
    final_gate_ = declare_gate(scope.in("model.hyper_connection_mixer"), Matrix::Access::any_time, TensorRole::router);
  }
  std::size_t width() const override { return all_ + spec_.streams; }
  std::size_t scratch_floats_per_row() const override { return buffers_.floats_per_row(); }

  void read(Compute& compute, Scratch scratch, const Sublayer& sublayer, const Streams& stream, Rows x) const override {
    for (std::size_t row = 0; sublayer.index == 0 && row < x.count; ++row) {
      for (std::size_t i = 1; i < spec_.streams; ++i)
        std::ranges::copy(one(stream[row], 0), one(stream[row], i).begin());
    }
    const std::optional<Gate>& gate = gates_[sublayer.index];
    if (!gate) return;
    const Rows normed = normalise(compute, scratch, *gate, stream);
    compute.parallel_for(x.count * spec_.streams, [&](std::size_t task, std::size_t) {
      const std::size_t row = task / spec_.streams;
      const std::size_t index = task % spec_.streams;
      const std::span<float> weight = stream[row].subspan(all_ + index, 1);
      weight[0] = share() * compute.floats().dot(gate->write->values.subspan(index * all_, all_), normed[row]);
      compute.floats().sigmoid(weight);
    });
    mix(compute, scratch, *gate, x);
  }

  void write(Compute& compute, const Sublayer& sublayer, ConstRows y, const Streams& stream) const override {
    if (!gates_[sublayer.index]) return;
    compute.for_each_row(y.count, [&](std::size_t row) {
      for (std::size_t i = 0; i < spec_.streams; ++i) {
        compute.floats().add_scaled(2 * stream[row][all_ + i], y[row], one(stream[row], i));
      }
    });
  }

  /// The later sublayer's own gate, on the streams as they are: its router has never seen them through another.
  void peek(Compute& compute, Scratch scratch, const Sublayer&, ConstRows, const Sublayer& later, const Streams& stream,
            Rows guess) const override {
    normalise(compute, scratch, *gates_[later.index], stream);
    mix(compute, scratch, *gates_[later.index], guess);
  }

  void finish(Compute& compute, Scratch scratch, const BoundNorm&, const Streams& stream, Rows x) const override {
    normalise(compute, scratch, final_gate_, stream);
    mix(compute, scratch, final_gate_, x);
  }

 private:
  struct Gate {
    BoundNorm norm;
    const Matrix *down = nullptr, *up = nullptr;
    const Vector* write = nullptr;
  };

  Gate declare_gate(const Scope& scope, Matrix::Access access, TensorRole role) const {
    return {scope.norm("hc_norm", all_, spec_.norm),
            &scope.matrix("input_mix_weight_down", spec_.rank, all_, access, role),
            &scope.matrix("input_mix_weight_up", all_, spec_.rank, access, role)};
  }

  std::span<float> one(std::span<float> row, std::size_t index) const { return row.subspan(index * hidden_, hidden_); }
  float share() const { return 1 / static_cast<float>(spec_.streams); }

  /// Into the first of the buffers.
  Rows normalise(Compute& compute, Scratch scratch, const Gate& gate, const Streams& stream) const {
    const Rows normed = scratch.take(buffers_)[0];
    compute.for_each_row(normed.count, [&](std::size_t row) {
      normalise_streams(compute.floats(), gate.norm, hidden_, stream[row].first(all_), normed[row]);
    });
    return normed;
  }

  /// After normalise(), whose result it overwrites.
  void mix(Compute& compute, Scratch scratch, const Gate& gate, Rows x) const {
    const auto [normed, low, gates] = scratch.take(buffers_);
    const kernels::FloatKernels& floats = compute.floats();
    compute.multiply(normed, {{*gate.down, low}});
    compute.for_each_row(x.count, [&](std::size_t row) {
      floats.scale(share(), low[row], low[row]);
      floats.sigmoid_gate(low[row], low[row]);
    });
    compute.multiply(low, {{*gate.up, gates}});
    compute.for_each_row(x.count, [&](std::size_t row) {
      floats.sigmoid_gate(gates[row], normed[row]);
      floats.scale(share(), one(normed[row], 0), x[row]);
      for (std::size_t i = 1; i < spec_.streams; ++i) floats.add_scaled(share(), one(normed[row], i), x[row]);
    });
  }

  GatedStreams spec_;
  std::size_t hidden_;
  std::size_t all_;  ///< the streams' widths, summed
  Buffers<3> buffers_;
  std::vector<std::optional<Gate>> gates_;  ///< by sublayer
  Gate final_gate_;
};

}  // namespace

std::unique_ptr<Residual> GatedStreams::declare(const Scope& scope) const {
  return std::make_unique<GatedSums>(*this, scope.hidden());
}

void normalise_streams(const kernels::FloatKernels& floats, const BoundNorm& norm, std::size_t hidden,
                       std::span<const float> in, std::span<float> out) {
  for (std::size_t first = 0; first < in.size(); first += hidden) {
    floats.rms_norm(in.subspan(first, hidden), norm.weight->values.subspan(first, hidden), norm.spec.epsilon,
                    out.subspan(first, hidden));
  }
}

}  // namespace waste::families
