#include "families/qwen3/delta_net.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "model/parts/recurrence.hpp"
#include "model/scope.hpp"

namespace waste::families {
namespace {

using namespace model;

class DeltaNetBlock final : public Block {
 public:
  DeltaNetBlock(const DeltaNet& spec, const Scope& scope);

  const char* kind() const override { return "deltanet"; }
  std::size_t scratch_floats_per_row() const override { return buffers_.floats_per_row(); }
  std::size_t tile_floats_per_row() const override { return recurrence_.tile_floats_per_row(); }
  void forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const override;
  void settle(const kernels::FloatKernels& floats, State& state) const override {
    recurrence_.settle(state, [&](auto... head) { advance_group(floats, head...); });
  }

 private:
  /// A group is one key head and its value heads. The last of its inputs is scratch, as wide as a key.
  void advance_group(const kernels::FloatKernels& floats, std::size_t group, float* state,
                     const Recurrence::Inputs& inputs, Rows out) const;

  /// One group's part of each of the fields, of these widths for a group, that make up a row of `all`.
  template <std::size_t N>
  std::array<Rows, N> fields(Rows all, std::size_t group, const std::array<std::size_t, N>& widths) const {
    const bool is_grouped = spec_.inputs == DeltaNet::Inputs::by_key_head;
    std::array<Rows, N> parts;
    std::size_t before = 0;
    for (std::size_t i = 0; i < N; before += widths[i++]) {
      const std::size_t first =
          is_grouped ? group * (all.width / spec_.keys.count) + before : before * spec_.keys.count + group * widths[i];
      parts[i] = all.columns(first, widths[i]);
    }
    return parts;
  }

  DeltaNet spec_;
  std::size_t group_heads_;   ///< the value heads of one key head
  std::size_t group_values_;  ///< their widths, summed
  std::size_t all_keys_;
  std::size_t all_values_;
  std::size_t channels_;   ///< of the convolution: all queries, all keys, then all values
  Recurrence recurrence_;  ///< a group's state is a matrix for each value head, then the history of its channels
  std::vector<const Matrix*> inputs_;
  const Matrix* out_ = nullptr;
  const Vector *taps_ = nullptr, *decay_bias_ = nullptr, *log_rate_ = nullptr;
  BoundNorm out_norm_;
  Buffers<4> buffers_;
};

DeltaNetBlock::DeltaNetBlock(const DeltaNet& spec, const Scope& scope)
    : spec_(spec),
      group_heads_(spec.values.count / spec.keys.count),
      group_values_(group_heads_ * spec.values.width),
      all_keys_(spec.keys.count * spec.keys.width),
      all_values_(spec.values.count * spec.values.width),
      channels_(2 * all_keys_ + all_values_),
      recurrence_(scope.state(), spec.keys.count,
                  spec.keys.width * group_values_ + (2 * spec.keys.width + group_values_) * (spec.taps - 1),
                  {spec.keys.width, spec.keys.width, group_values_, group_heads_, group_heads_, spec.keys.width}),
      buffers_{{channels_ + all_values_, 2 * spec.values.count, all_keys_, all_values_}} {
  // A few rows decide what the state forgets, so they keep a router's precision.
  const auto precise = [&](const char* name, std::size_t rows) {
    return &scope.matrix(name, rows, scope.hidden(), Matrix::Access::whole, TensorRole::router);
  };
  if (spec.inputs == DeltaNet::Inputs::by_key_head) {
    inputs_ = {&scope.matrix("in_proj_qkvz", channels_ + all_values_, scope.hidden()),
               precise("in_proj_ba", 2 * spec.values.count)};
  } else {
    inputs_ = {&scope.matrix("in_proj_qkv", channels_, scope.hidden()),
               &scope.matrix("in_proj_z", all_values_, scope.hidden()), precise("in_proj_b", spec.values.count),
               precise("in_proj_a", spec.values.count)};
  }
  out_ = &scope.output("out_proj", all_values_);
  taps_ = &scope.vector({.name = "conv1d.weight", .shape = {channels_, 1, spec.taps}, .noise = {0, 0.5F}}, true);
  decay_bias_ = &scope.vector({.name = "dt_bias", .shape = {spec.values.count}, .noise = {-3, 1}});
  log_rate_ = &scope.vector({.name = "A_log", .shape = {spec.values.count}, .noise = {0, 0.3F}});
  out_norm_ = scope.norm("norm", spec.values.width, spec.norm);
}

void DeltaNetBlock::forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const {
  const auto [wide, narrow, decay, mixed] = scratch.take(buffers_);
  Compute& compute = step.compute;
  const std::size_t heads = spec_.values.count;
  if (spec_.inputs == DeltaNet::Inputs::by_key_head) {
    compute.multiply(x, {{*inputs_[0], wide}, {*inputs_[1], narrow}});
  } else {
    compute.multiply(x, {{*inputs_[0], wide.columns(0, channels_)},
                         {*inputs_[1], wide.columns(channels_, all_values_)},
                         {*inputs_[2], narrow.columns(0, heads)},
                         {*inputs_[3], narrow.columns(heads, heads)}});
  }

  const std::size_t key = spec_.keys.width;
  const kernels::FloatKernels& floats = compute.floats();
  compute.parallel_for(spec_.keys.count, [&](std::size_t group, std::size_t worker) {
    const auto [q, k, v, gate] = fields<4>(wide, group, {key, key, group_values_, group_values_});
    const auto [beta, log_decay] = fields<2>(narrow, group, {group_heads_, group_heads_});
    const Rows out = mixed.columns(group * group_values_, group_values_);
    recurrence_.forward(step, group, worker, {q, k, v, beta, log_decay, decay.columns(group * key, key)}, out,
                        [&](auto... run) { advance_group(floats, run...); });
    for (std::size_t row = 0; row < out.count; ++row) {
      for (std::size_t first = 0; first < group_values_; first += spec_.values.width) {
        const std::span<float> head = out[row].subspan(first, spec_.values.width);
        out_norm_(floats, head, head);
      }
      if (spec_.sigmoid_gate) {
        floats.sigmoid_gate(gate[row], out[row]);
      } else {
        floats.activate({}, gate[row], out[row], out[row]);
      }
    }
  });
  compute.multiply(mixed, {{*out_, y}});
}

void DeltaNetBlock::advance_group(const kernels::FloatKernels& floats, std::size_t group, float* state,
                                  const Recurrence::Inputs& inputs, Rows out) const {
  const auto& [q, k, v, beta, log_decay, decay] = inputs;
  const std::size_t width = spec_.values.width;
  const std::size_t matrix_floats = spec_.keys.width * width;
  float* history = state + group_heads_ * matrix_floats;
  const float* taps = taps_->values.data();
  for (const Rows& x : {q, k, v}) {
    floats.short_convolution({taps + group * x.width, spec_.taps, x.width, channels_},
                             {history, spec_.taps - 1, x.width, x.width}, x);
    history += (spec_.taps - 1) * x.width;
    taps += spec_.keys.count * x.width;
  }
  for (std::size_t row = 0; row < q.count; ++row) {
    normalise_query_and_key(floats, q[row], k[row]);
    floats.sigmoid(beta[row]);
  }

  for (std::size_t i = 0; i < group_heads_; ++i) {
    const std::size_t head = group * group_heads_ + i;
    const float rate = std::exp(log_rate_->values[head]);
    for (std::size_t row = 0; row < q.count; ++row) {
      floats.delta_decay(rate, 0, decay_bias_->values.subspan(head, 1), log_decay[row].subspan(i, 1));
      std::ranges::fill(decay[row], log_decay[row][i]);
    }
    floats.delta_rule({q, k, v.columns(i * width, width), decay, beta.columns(i, 1)},
                      {state + i * matrix_floats, matrix_floats}, out.columns(i * width, width));
  }
}

}  // namespace

std::unique_ptr<Block> DeltaNet::declare(const Scope& layer) const {
  return std::make_unique<DeltaNetBlock>(*this, layer.in(scope));
}

}  // namespace waste::families
