#include "model/parts/kda.hpp"

#include <cmath>
#include <utility>
#include <vector>

#include "model/parts/recurrence.hpp"
#include "model/scope.hpp"

namespace waste::model {
namespace {

/// Published checkpoints pad some of these vectors.
TensorNeed padded(const char* name, std::vector<std::size_t> shape, Spread noise) {
  return {.name = name, .shape = std::move(shape), .noise = noise, .may_be_longer = true};
}

class KdaBlock final : public Block {
 public:
  KdaBlock(const Kda& spec, const Scope& scope);

  const char* kind() const override { return "kda"; }
  std::size_t scratch_floats_per_row() const override { return buffers_.floats_per_row(); }
  std::size_t tile_floats_per_row() const override { return recurrence_.tile_floats_per_row(); }
  void forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const override;
  void settle(const kernels::FloatKernels& floats, State& state) const override {
    recurrence_.settle(state, [&](auto... head) { advance_head(floats, head...); });
  }

 private:
  void advance_head(const kernels::FloatKernels& floats, std::size_t head, float* state,
                    const Recurrence::Inputs& inputs, Rows out) const;

  Kda spec_;
  std::size_t width_;
  Recurrence recurrence_;  ///< a head's state is its matrix, then the history of its three convolutions
  const Matrix &q_, &k_, &v_, &beta_, &decay_down_, &gate_down_;
  const Matrix *decay_up_, *gate_up_;
  const Matrix& out_;
  const Vector &q_taps_, &k_taps_, &v_taps_, &decay_bias_, &log_rate_;
  BoundNorm out_norm_;
  Buffers<9> buffers_;
};

KdaBlock::KdaBlock(const Kda& spec, const Scope& scope)
    : spec_(spec),
      width_(spec.heads * spec.head_width),
      recurrence_(scope.state(), spec.heads, spec.head_width * (spec.head_width + 3 * (spec.taps - 1)),
                  {spec.head_width, spec.head_width, spec.head_width, spec.head_width, 1}),
      q_(scope.matrix("q_proj", width_, scope.hidden())),
      k_(scope.matrix("k_proj", width_, scope.hidden())),
      v_(scope.matrix("v_proj", width_, scope.hidden())),
      beta_(scope.matrix("b_proj", spec.heads, scope.hidden())),
      decay_down_(spec.full_rank_decay ? scope.matrix("f_proj", width_, scope.hidden())
                                       : scope.matrix("f_a_proj", spec.head_width, scope.hidden())),
      gate_down_(spec.full_rank_gate ? scope.matrix("g_proj", width_, scope.hidden())
                                     : scope.matrix("g_a_proj", spec.head_width, scope.hidden())),
      decay_up_(spec.full_rank_decay ? nullptr : &scope.matrix("f_b_proj", width_, spec.head_width)),
      gate_up_(spec.full_rank_gate ? nullptr : &scope.matrix("g_b_proj", width_, spec.head_width)),
      out_(scope.output("o_proj", width_)),
      q_taps_(scope.vector(padded("q_conv1d.weight", {width_, 1, spec.taps}, {0, 0.5F}), true)),
      k_taps_(scope.vector(padded("k_conv1d.weight", {width_, 1, spec.taps}, {0, 0.5F}), true)),
      v_taps_(scope.vector(padded("v_conv1d.weight", {width_, 1, spec.taps}, {0, 0.5F}), true)),
      decay_bias_(scope.vector(padded("dt_bias", {width_}, {-3, 1}))),
      log_rate_(scope.vector(padded("A_log", {spec.heads}, {0, 0.3F}))),
      out_norm_(scope.norm("o_norm", spec.head_width, spec.norm)),
      buffers_{{width_, width_, width_, spec.heads, spec.head_width, spec.head_width, width_, width_, width_}} {}

void KdaBlock::forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const {
  const auto [q, k, v, beta, low_decay, low_gate, decay, gate, mixed] = scratch.take(buffers_);
  Compute& compute = step.compute;
  compute.multiply(x, {{q_, q},
                       {k_, k},
                       {v_, v},
                       {beta_, beta},
                       {decay_down_, decay_up_ != nullptr ? low_decay : decay},
                       {gate_down_, gate_up_ != nullptr ? low_gate : gate}});
  if (decay_up_ != nullptr) compute.multiply(low_decay, {{*decay_up_, decay}});
  if (gate_up_ != nullptr) compute.multiply(low_gate, {{*gate_up_, gate}});

  const kernels::FloatKernels& floats = compute.floats();
  compute.parallel_for(spec_.heads, [&](std::size_t head, std::size_t worker) {
    const auto part = [&](Rows all) {
      const std::size_t width = all.width / spec_.heads;
      return all.columns(head * width, width);
    };
    const Rows out = part(mixed);
    recurrence_.forward(step, head, worker, {part(q), part(k), part(v), part(decay), part(beta)}, out,
                        [&](auto... run) { advance_head(floats, run...); });
    for (std::size_t row = 0; row < out.count; ++row) {
      out_norm_(floats, out[row], out[row]);
      floats.sigmoid_gate(part(gate)[row], out[row]);
    }
  });
  compute.multiply(mixed, {{out_, y}});
}

void KdaBlock::advance_head(const kernels::FloatKernels& floats, std::size_t head, float* state,
                            const Recurrence::Inputs& inputs, Rows out) const {
  const auto& [q, k, v, decay, beta, none] = inputs;
  const std::size_t width = spec_.head_width;
  Rows history{state + width * width, spec_.taps - 1, width, width};
  for (const auto& [taps, x] : {std::pair{&q_taps_, q}, {&k_taps_, k}, {&v_taps_, v}}) {
    floats.short_convolution({taps->values.data() + head * width, spec_.taps, width, width_}, history, x);
    history.data += history.count * width;
  }

  const float rate = std::exp(log_rate_.values[head]);
  for (std::size_t row = 0; row < q.count; ++row) {
    normalise_query_and_key(floats, q[row], k[row]);
    floats.delta_decay(rate, spec_.decay_lower_bound, decay_bias_.values.subspan(head * width, width), decay[row]);
    floats.sigmoid(beta[row]);
  }
  floats.delta_rule({q, k, v, decay, beta}, {state, width * width}, out);
}

}  // namespace

std::unique_ptr<Block> Kda::declare(const Scope& layer) const {
  return std::make_unique<KdaBlock>(*this, layer.in(scope));
}

}  // namespace waste::model
