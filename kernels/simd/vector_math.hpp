#pragma once
// Lane-wise functions, good to a few units in the last place. Each returns NaN for NaN.

namespace waste::kernels::generic {

template <class Simd>
struct VectorMath {
  using Vec = typename Simd::Vec;

  /// Exactly 0 below −88 and exactly 1 at 0; stays at e^88 above 88.
  WASTE_INLINE static Vec exp(Vec x) {
    const auto [power, fraction] = split_exp(x);
    return Simd::fma(power, fraction, power);
  }

  WASTE_INLINE static Vec sigmoid(Vec x) { return 1.0F / (1.0F + exp(-x)); }
  WASTE_INLINE static Vec silu(Vec x) { return x / (1.0F + exp(-x)); }

  WASTE_INLINE static Vec tanh(Vec x) {
    const auto [power, fraction] = split_exp(x + x);
    const Vec exp_minus_one = Simd::fma(power, fraction, power - 1.0F);
    return exp_minus_one / (exp_minus_one + 2.0F);
  }

  /// ln(1 + e^x), by ln(1 + u) = 2 atanh(u / (2 + u)) with u = e^−|x|.
  WASTE_INLINE static Vec softplus(Vec x) {
    const Vec u = exp(Simd::min(x, -x));
    const Vec s = u / (2.0F + u);
    const Vec series = polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9, 2.0F / 11, 2.0F / 13);
    return Simd::fma(s, series, Simd::max(Simd::zero(), x));
  }

  /// y[i] = function(inputs[i]...). The last values go through the same vector code as the rest.
  template <class Function, class... Inputs>
  WASTE_INLINE static void map(std::span<float> y, const Function& function, const Inputs*... inputs) {
    std::size_t i = 0;
    for (; i + Simd::lanes <= y.size(); i += Simd::lanes) Simd::store(&y[i], function(Simd::load(inputs + i)...));
    if (const std::size_t n = y.size() - i) Simd::store_first(&y[i], function(Simd::load_first(inputs + i, n)...), n);
  }

 private:
  /// e^x = power · (1 + fraction)
  struct SplitExp {
    Vec power, fraction;
  };

  template <class... Rest>
  WASTE_INLINE static Vec polynomial(Vec x, float constant, Rest... rest) {
    if constexpr (sizeof...(rest) == 0) {
      return Simd::splat(constant);
    } else {
      return Simd::fma(polynomial(x, rest...), x, Simd::splat(constant));
    }
  }

  WASTE_INLINE static SplitExp split_exp(Vec x) {
    // Adding this rounds to an integer n and leaves n + 127, the exponent field of 2^n, in the lowest bits.
    constexpr float rounder = 0x1.8p23F + 127;
    constexpr float log2_e = 0x1.715476p0F;
    constexpr float ln2_high = 0x1.62e4p-1F;  // short enough for n · ln2_high to be exact
    constexpr float ln2_low = 0x1.7f7d1cp-20F;
    x = Simd::min(Simd::splat(88), Simd::max(Simd::splat(-88), x));
    const Vec rounded = Simd::fma(x, Simd::splat(log2_e), Simd::splat(rounder));
    const Vec n = rounded - rounder;
    const Vec r = Simd::fma(n, Simd::splat(-ln2_low), Simd::fma(n, Simd::splat(-ln2_high), x));
    const Vec series = polynomial(r, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040);
    return {Simd::template shift_left<23>(rounded), Simd::fma(r * r, series, r)};
  }
};

}  // namespace waste::kernels::generic
