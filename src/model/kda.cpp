#include "model/kda.hpp"

#include <algorithm>
#include <cmath>

namespace waste::model {
namespace {

constexpr float unit_length_epsilon = 1e-6F;

/// Where the rows from `first` on stop belonging together: at another sequence, after a snapshot, or when they
/// would outgrow the first-level cache.
std::size_t end_of_run(std::span<const Position> positions, std::size_t first) {
  constexpr std::size_t longest_run = 32;
  const std::size_t limit = std::min(positions.size(), first + longest_run);
  std::size_t end = first + 1;
  while (end < limit && positions[end].state == positions[first].state && positions[end - 1].snapshot == nullptr) ++end;
  return end;
}

}  // namespace

Kda::Kda(const KdaShape& shape, const std::string& scope, Weights& weights, StateShape& state)
    : shape_(shape),
      width_(shape.heads * shape.head_width),
      head_floats_(shape.head_width * (shape.head_width + 3 * (shape.taps - 1))),
      state_offset_(state.claim_recurrent(shape.heads * head_floats_)),
      q_(weights.matrix(scope + "q_proj.weight", width_, shape.hidden)),
      k_(weights.matrix(scope + "k_proj.weight", width_, shape.hidden)),
      v_(weights.matrix(scope + "v_proj.weight", width_, shape.hidden)),
      beta_(weights.matrix(scope + "b_proj.weight", shape.heads, shape.hidden)),
      decay_down_(weights.matrix(scope + "f_a_proj.weight", shape.head_width, shape.hidden)),
      gate_down_(shape.full_rank_gate ? weights.matrix(scope + "g_proj.weight", width_, shape.hidden)
                                      : weights.matrix(scope + "g_a_proj.weight", shape.head_width, shape.hidden)),
      decay_up_(weights.matrix(scope + "f_b_proj.weight", width_, shape.head_width)),
      gate_up_(shape.full_rank_gate ? nullptr : &weights.matrix(scope + "g_b_proj.weight", width_, shape.head_width)),
      out_(weights.matrix(scope + "o_proj.weight", shape.hidden, width_)),
      q_taps_(weights.vector(
          {.name = scope + "q_conv1d.weight", .shape = {width_, 1, shape.taps}, .may_be_longer = true}, true)),
      k_taps_(weights.vector(
          {.name = scope + "k_conv1d.weight", .shape = {width_, 1, shape.taps}, .may_be_longer = true}, true)),
      v_taps_(weights.vector(
          {.name = scope + "v_conv1d.weight", .shape = {width_, 1, shape.taps}, .may_be_longer = true}, true)),
      decay_bias_(weights.vector({.name = scope + "dt_bias", .shape = {width_}, .may_be_longer = true})),
      log_rate_(weights.vector({.name = scope + "A_log", .shape = {shape.heads}, .may_be_longer = true})),
      out_norm_(weights.norm(scope + "o_norm.weight", shape.head_width)),
      buffers_{{width_, width_, width_, shape.heads, shape.head_width, shape.head_width, width_, width_, width_}} {}

void Kda::forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const {
  const auto [q, k, v, beta, low_decay, low_gate, decay, gate, mixed] = scratch.take(buffers_);
  Compute& compute = step.compute;
  compute.multiply(x, {{q_, q},
                       {k_, k},
                       {v_, v},
                       {beta_, beta},
                       {decay_down_, low_decay},
                       {gate_down_, gate_up_ != nullptr ? low_gate : gate}});
  compute.multiply(low_decay, {{decay_up_, decay}});
  if (gate_up_ != nullptr) compute.multiply(low_gate, {{*gate_up_, gate}});

  compute.parallel_for(shape_.heads, [&](std::size_t head, std::size_t) {
    const std::size_t offset = state_offset_ + head * head_floats_;
    for (std::size_t first = 0, end = 0; first < step.rows(); first = end) {
      end = end_of_run(step.positions, first);
      const auto part = [&](Rows all) {
        const std::size_t width = all.width / shape_.heads;
        return all.rows(first, end - first).columns(head * width, width);
      };
      const Position& last = step.positions[end - 1];
      float* state = last.state->recurrent() + offset;
      advance_head(compute.floats(), head, state,
                   {part(q), part(k), part(v), part(decay), part(beta), part(gate), part(mixed)});
      if (last.snapshot != nullptr) std::copy_n(state, head_floats_, last.snapshot->recurrent() + offset);
    }
  });
  compute.multiply(mixed, {{out_, y}});
}

void Kda::advance_head(const kernels::FloatKernels& floats, std::size_t head, float* state,
                       const HeadRows& rows) const {
  const std::size_t width = shape_.head_width;
  Rows history{state + width * width, shape_.taps - 1, width, width};
  for (const auto& [taps, x] : {std::pair{&q_taps_, rows.q}, {&k_taps_, rows.k}, {&v_taps_, rows.v}}) {
    floats.short_convolution({taps->values.data() + head * width, shape_.taps, width, width_}, history, x);
    history.data += history.count * width;
  }

  const auto to_length = [&](float length, std::span<float> x) {
    floats.scale(length / std::sqrt(floats.dot(x, x) + unit_length_epsilon), x, x);
  };
  const float rate = std::exp(log_rate_.values[head]);
  for (std::size_t row = 0; row < rows.q.count; ++row) {
    to_length(1 / std::sqrt(static_cast<float>(width)), rows.q[row]);
    to_length(1, rows.k[row]);
    floats.delta_decay(rate, shape_.decay_lower_bound, decay_bias_.values.subspan(head * width, width),
                       rows.decay[row]);
    floats.sigmoid(rows.beta[row]);
  }

  floats.delta_rule({rows.q, rows.k, rows.v, rows.decay, rows.beta}, {state, width * width}, rows.out);

  for (std::size_t row = 0; row < rows.q.count; ++row) {
    floats.rms_norm(rows.out[row], out_norm_, shape_.epsilon, rows.out[row]);
    floats.sigmoid_gate(rows.gate[row], rows.out[row]);
  }
}

}  // namespace waste::model
