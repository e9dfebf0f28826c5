#pragma once

#include "kernels/attention/attention.hpp"
#include "kernels/attention/index_scores.hpp"
#include "kernels/attention/span_attention.hpp"
#include "kernels/recurrent/delta_rule.hpp"
#include "kernels/simd/vector_math.hpp"

namespace waste::kernels::generic {

template <class Simd>
class FloatKernelsOn final : public FloatKernels {
 public:
  float dot(std::span<const float> a, std::span<const float> b) const override {
    Vec sums[chains] = {};
    std::size_t i = 0;
    for (; i + chains * lanes <= a.size(); i += chains * lanes) {
      WASTE_UNROLL for (std::size_t j = 0; j < chains; ++j) {
        sums[j] = Simd::fma(Simd::load(&a[i + j * lanes]), Simd::load(&b[i + j * lanes]), sums[j]);
      }
    }
    Vec sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (; i + lanes <= a.size(); i += lanes) sum = Simd::fma(Simd::load(&a[i]), Simd::load(&b[i]), sum);
    if (const std::size_t n = a.size() - i)
      sum = Simd::fma(Simd::load_first(&a[i], n), Simd::load_first(&b[i], n), sum);
    return Simd::sum(sum);
  }

  void add_scaled(float a, std::span<const float> x, std::span<float> y) const override {
    Math::map(y, [a](Vec u, Vec v) { return Simd::fma(Simd::splat(a), u, v); }, x.data(), y.data());
  }

  void scale(float a, std::span<const float> x, std::span<float> y) const override {
    Math::map(y, [a](Vec u) { return a * u; }, x.data());
  }

  void rms_norm(std::span<const float> x, std::span<const float> weight, float epsilon,
                std::span<float> y) const override {
    const float factor = 1 / std::sqrt(dot(x, x) / static_cast<float>(x.size()) + epsilon);
    Math::map(y, [factor](Vec u, Vec w) { return w * (u * factor); }, x.data(), weight.data());
  }

  void softmax(std::span<float> x) const override {
    const std::size_t whole = x.size() - x.size() % lanes;
    Vec maxima = Simd::splat(std::numeric_limits<float>::lowest());
    for (std::size_t i = 0; i < whole; i += lanes) maxima = Simd::max(maxima, Simd::load(&x[i]));
    float largest = Simd::largest(maxima);
    for (const float value : x.subspan(whole)) largest = std::max(largest, value);
    Math::map(x, [largest](Vec u) { return Math::exp(u - largest); }, x.data());
    // A vocabulary's worth of small terms would be lost in one f32 sum.
    constexpr std::size_t run = 64 * lanes;
    double total = 0;
    for (std::size_t first = 0; first < whole; first += run) {
      Vec sum = Simd::zero();
      for (std::size_t i = first; i < std::min(whole, first + run); i += lanes) sum += Simd::load(&x[i]);
      total += Simd::sum(sum);
    }
    for (const float value : x.subspan(whole)) total += value;
    scale(static_cast<float>(1 / total), x, x);
  }

  void sigmoid(std::span<float> x) const override { Math::map(x, Math::sigmoid, x.data()); }

  void sigmoid_gate(std::span<const float> gate, std::span<float> y) const override {
    Math::map(y, gated, gate.data(), y.data());
  }

  void gelu_tanh(std::span<float> x) const override { Math::map(x, gelu, x.data()); }

  void soft_cap(float cap, std::span<float> x) const override {
    Math::map(x, [cap](Vec u) { return bounded(u, cap); }, x.data());
  }

  void activate(const Activation& activation, std::span<const float> gate, std::span<const float> up,
                std::span<float> y) const override {
    const auto situ = [activation](Vec g, Vec u) {
      return gated(g, bounded(g, activation.gate_beta)) *
             (activation.up_beta != 0 ? bounded(u, activation.up_beta) : u);
    };
    const auto clamped_silu = [limit = activation.limit](Vec g, Vec u) {
      return Simd::min(Simd::splat(limit), Math::silu(g)) * clamped(u, limit);
    };
    const auto clamped_inputs = [activation](Vec g, Vec u) {
      g = Simd::min(Simd::splat(activation.limit), g);
      return gated(activation.slope * g, g) * (clamped(u, activation.limit) + 1.0F);
    };
    const auto silu_of_clamped = [limit = activation.limit](Vec g, Vec u) {
      return Math::silu(Simd::min(Simd::splat(limit), g)) * clamped(u, limit);
    };
    switch (activation.kind) {
      case Activation::Kind::silu:
        return Math::map(y, swiglu, gate.data(), up.data());
      case Activation::Kind::situ:
        return Math::map(y, situ, gate.data(), up.data());
      case Activation::Kind::gelu:
        return Math::map(y, geglu, gate.data(), up.data());
      case Activation::Kind::clamped_silu:
        return Math::map(y, clamped_silu, gate.data(), up.data());
      case Activation::Kind::clamped_inputs:
        return Math::map(y, clamped_inputs, gate.data(), up.data());
      case Activation::Kind::silu_of_clamped:
        return Math::map(y, silu_of_clamped, gate.data(), up.data());
    }
  }

  void short_convolution(ConstRows taps, Rows history, Rows x) const override {
    const std::size_t whole = x.width - x.width % lanes;
    for (std::size_t t = 0; t < x.count; ++t) {
      for (std::size_t c = 0; c < whole; c += lanes) convolve<true>(taps, history, x[t].data(), c, lanes);
      if (whole < x.width) convolve<false>(taps, history, x[t].data(), whole, x.width - whole);
    }
  }

  void delta_decay(float alpha, float lower_bound, std::span<const float> bias, std::span<float> z) const override {
    const auto decay = [alpha, lower_bound](Vec u, Vec b) {
      return Math::exp(lower_bound < 0 ? lower_bound * Math::sigmoid(alpha * (u + b)) : -alpha * Math::softplus(u + b));
    };
    Math::map(z, decay, z.data(), bias.data());
  }

  void delta_rule(const DeltaRuleInputs& inputs, std::span<float> state, Rows out) const override {
    if (out.count == 0) return;
    // When generating, the state comes from RAM, which serves whole rows faster than strips.
    prefetch(state.data(), state.size_bytes());
    DeltaRule<Simd>::advance(inputs, {state.data(), inputs.k.width, out.width, out.width}, out, 0);
  }

  void attend(ConstRows queries, const Visible& visible, std::span<const KeysAndValues> runs, float scale, Rows out,
              std::byte* scratch) const override {
    Attention<Simd>::attend(queries, visible, runs, scale, out, scratch);
  }

  void attend_span(ConstRows queries, const Visible& visible, std::span<const KeysAndValues> runs, float scale,
                   std::size_t span, Rows out, std::byte* scratch) const override {
    SpanAttention<Simd>::attend(queries, visible, runs, scale, span, out, scratch);
  }

  void score_keys(ConstRows queries, std::span<const float> weights, const KeysAndValues& keys, std::span<float> out,
                  std::byte* scratch) const override {
    IndexScores<Simd>(queries, scratch).sum(weights, keys, out);
  }

  void score_blocks(ConstRows queries, const KeysAndValues& keys, Rows out, std::byte* scratch) const override {
    IndexScores<Simd>(queries, scratch).find_largest(keys, out);
  }

  std::uint64_t read_memory(std::span<const std::byte> bytes) const override {
    using Bits = decltype(Vec{} < Vec{});
    Bits seen = {};
    std::size_t i = 0;
    for (; i + cache_line <= bytes.size(); i += cache_line) {
      prefetch(&bytes[i] + stream_ahead_bytes, cache_line);
      WASTE_UNROLL for (std::size_t j = 0; j < cache_line; j += sizeof(Vec)) {
        seen ^= reinterpret_cast<Bits>(Simd::load(&bytes[i + j]));
      }
    }
    std::uint64_t result = 0;
    for (std::size_t lane = 0; lane < lanes; ++lane) result ^= static_cast<std::uint32_t>(seen[lane]);
    for (const std::byte byte : bytes.subspan(i)) result ^= std::to_integer<std::uint64_t>(byte);
    return result;
  }

 private:
  using Vec = typename Simd::Vec;
  using Math = VectorMath<Simd>;
  static constexpr std::size_t lanes = Simd::lanes;
  static constexpr std::size_t chains = 4;

  static Vec gated(Vec gate, Vec x) { return x / (1.0F + Math::exp(-gate)); }
  static Vec swiglu(Vec gate, Vec up) { return Math::silu(gate) * up; }
  static Vec geglu(Vec gate, Vec up) { return gelu(gate) * up; }
  static Vec clamped(Vec x, float limit) { return Simd::min(Simd::splat(limit), Simd::max(Simd::splat(-limit), x)); }
  static Vec bounded(Vec x, float beta) { return beta * Math::tanh(x * (1 / beta)); }

  /// (1 + tanh(u)) / 2 is σ(2u).
  static Vec gelu(Vec x) {
    constexpr float root_8_over_pi = 1.5957691216F;
    return gated(root_8_over_pi * Simd::fma(0.044715F * x * x, x, x), x);
  }

  /// n channels from c of one position.
  template <bool whole>
  WASTE_INLINE static void convolve(ConstRows taps, Rows history, float* x, std::size_t c, std::size_t n) {
    Vec newer = load_part<Simd, whole>(x + c, n);
    Vec sum = newer * load_part<Simd, whole>(&taps[taps.count - 1][c], n);
    for (std::size_t j = taps.count - 1; j-- > 0;) {
      const Vec older = load_part<Simd, whole>(&history[j][c], n);
      store_part<Simd, whole>(&history[j][c], newer, n);
      sum = Simd::fma(older, load_part<Simd, whole>(&taps[j][c], n), sum);
      newer = older;
    }
    store_part<Simd, whole>(x + c, Math::silu(sum), n);
  }
};

}  // namespace waste::kernels::generic
