#include "model/parts/pooled_keys.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "model/scope.hpp"

namespace waste::model {
namespace {

/// The places among Recurrence::Inputs, for a position's own group and for the next.
enum PoolInput : std::size_t { own_gates, next_gates, own_values = Recurrence::values, next_values };

/// A softmax-weighted mean for each of some channels, taken a position at a time. All zeros is an empty one.
struct RunningMeans {
  static constexpr std::size_t floats_per_channel = 3;

  RunningMeans(float* memory, std::size_t channels)
      : largest(memory), totals(memory + channels), sums(memory + 2 * channels) {}

  /// No gates count as equal ones.
  void add(std::span<const float> values, const float* gates) const {
    for (std::size_t c = 0; c < values.size(); ++c) {
      const float gate = gates != nullptr ? gates[c] : 0;
      if (totals[c] == 0) largest[c] = gate;
      const float lesser = std::exp(-std::abs(gate - largest[c]));
      const float kept = gate > largest[c] ? lesser : 1;
      const float added = gate > largest[c] ? 1 : lesser;
      largest[c] = std::max(largest[c], gate);
      totals[c] = kept * totals[c] + added;
      sums[c] = kept * sums[c] + added * values[c];
    }
  }

  float *largest, *totals, *sums;
};

void subtract_mean(std::span<float> values) {
  const float mean = std::accumulate(values.begin(), values.end(), 0.0F) / static_cast<float>(values.size());
  for (float& value : values) value -= mean;
}

}  // namespace

// The matrices are small, and publishers keep them precise, so they are stored as a router is.
BoundPooledKeys::BoundPooledKeys(const PooledKeys& spec, const Scope& scope)
    : spec_(spec),
      cache_(scope.state().add_pooled(spec.width, spec.group)),
      rotary_(spec.rotary),
      strip_(std::gcd(spec.width, std::size_t{64})) {
  const std::size_t halves = spec.overlaps ? 2 : 1;
  const auto matrix = [&](const std::string& name) -> const Matrix* {
    if (name.empty()) return nullptr;
    const TensorNeed need{
        name, {halves * spec.width, scope.hidden()}, TensorRole::router, spread_for_products(scope.hidden())};
    return &scope.matrix(need, Matrix::Access::whole);
  };
  projection_ = matrix(spec.projection);
  gate_ = matrix(spec.gate);
  if (gate_ != nullptr) {
    gate_bias_ = &scope.vector({.name = spec.gate_bias, .shape = {spec.group, gate_->rows()}, .noise = bias_noise});
  }
  norm_ = scope.norm(spec.norm_name, spec.width, spec.norm);
  if (spec.normed == PooledKeys::Normed::layer_before) norm_bias_ = &scope.bias(spec.norm_name, spec.width);
  buffers_ = {{projection_ != nullptr ? projection_->rows() : 0, gate_ != nullptr ? gate_->rows() : 0}};
  if (spec.group == 1 && !spec.overlaps) return;

  const std::size_t gates = gate_ != nullptr ? strip_ : 0;
  const Recurrence::Widths widths{gates, (halves - 1) * gates, strip_, (halves - 1) * strip_};
  recurrence_.emplace(scope.state(), spec.width / strip_, 1 + halves * RunningMeans::floats_per_channel * strip_,
                      widths);
}

void BoundPooledKeys::store(const Step& step, Scratch scratch, ConstRows x, Rows projected) const {
  const std::array<Rows, 2> buffers = scratch.take(buffers_);
  const Rows values = projection_ != nullptr ? buffers[0] : projected;
  const Rows gates = buffers[1];
  Compute& compute = step.compute;
  const kernels::FloatKernels& floats = compute.floats();
  if (gate_ != nullptr) {
    compute.multiply(x, {{*projection_, values}, {*gate_, gates}});
  } else if (projection_ != nullptr) {
    compute.multiply(x, {{*projection_, values}});
  }
  compute.for_each_row(step.rows(), [&](std::size_t row) {
    if (gate_ != nullptr) {
      const std::size_t place = step.positions[row].index % spec_.group;
      floats.add_scaled(1, gate_bias_->values.subspan(place * gates.width, gates.width), gates[row]);
    }
    if (norm_bias_ == nullptr) return;
    subtract_mean(values[row]);
    norm_(floats, values[row], values[row]);
    floats.add_scaled(1, *norm_bias_, values[row]);
  });
  if (recurrence_) pool(step, values, gates);

  // A guess may store a key too: if it is not kept, whichever position completes that group stores another.
  compute.for_each_row(step.rows(), [&](std::size_t row) {
    const Position& position = step.positions[row];
    if ((position.index + 1) % spec_.group != 0) return;
    const std::span<float> key = values[row].last(spec_.width);
    if (norm_bias_ == nullptr) norm_(floats, key, key);
    rotary_.rotate(position.index + 1 - spec_.group, {{key.subspan(spec_.first_rotated), spec_.width}});
    position.state->store(cache_, position.index / spec_.group, 0, key);
  });
}

/// Leaves a group's mean in the last columns of the row of `values` that completes it.
void BoundPooledKeys::pool(const Step& step, Rows values, Rows gates) const {
  const auto advance_strip = [this](std::size_t, float* state, const Recurrence::Inputs& inputs, Rows out) {
    advance(state, inputs, out);
  };
  step.compute.parallel_for(spec_.width / strip_, [&](std::size_t strip, std::size_t worker) {
    const std::size_t next = strip * strip_;
    const std::size_t own = next + values.width - spec_.width;
    Recurrence::Inputs inputs;
    inputs[own_values] = values.columns(own, strip_);
    inputs[next_values] = values.columns(next, strip_);
    if (gate_ != nullptr) {
      inputs[own_gates] = gates.columns(own, strip_);
      inputs[next_gates] = gates.columns(next, strip_);
    }
    recurrence_->forward(step, strip, worker, inputs, inputs[own_values], advance_strip);
  });
}

/// A strip's state is how many positions its group has, that group's means, and those of the next if they overlap.
void BoundPooledKeys::advance(float* state, const Recurrence::Inputs& inputs, Rows out) const {
  const std::size_t floats = RunningMeans::floats_per_channel * strip_;
  float* const last = state + 1 + (spec_.overlaps ? floats : 0);
  const RunningMeans own(state + 1, strip_);
  const RunningMeans next(last, strip_);
  for (std::size_t row = 0; row < out.count; ++row) {
    const auto gates = [&](PoolInput input) { return gate_ != nullptr ? inputs[input][row].data() : nullptr; };
    own.add(inputs[own_values][row], gates(own_gates));
    if (spec_.overlaps) next.add(inputs[next_values][row], gates(next_gates));
    if (++state[0] < static_cast<float>(spec_.group)) continue;
    for (std::size_t c = 0; c < strip_; ++c) out[row][c] = own.sums[c] / own.totals[c];
    if (spec_.overlaps) std::copy_n(last, floats, state + 1);
    std::fill_n(last, floats, 0.0F);
    state[0] = 0;
  }
}

void BoundPooledKeys::settle(State& state) const {
  if (!recurrence_) return;
  recurrence_->settle(state, [this](std::size_t, float* strip, const Recurrence::Inputs& inputs, Rows out) {
    advance(strip, inputs, out);
  });
}

}  // namespace waste::model
