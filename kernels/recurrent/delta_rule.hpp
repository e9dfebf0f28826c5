#pragma once

#include "kernels/simd/memory.hpp"

namespace waste::kernels::generic {

/// The columns of the state are independent, so a strip of them goes through all the positions before the next.
/// The pass that updates it for one position also decays it for the next, and sums the next one's Sᵀk.
template <class Simd, std::size_t vectors = Simd::registers / 8, bool whole = true>
class DeltaRule {
 public:
  /// Advances the columns of `state` from `first` on.
  static void advance(const DeltaRuleInputs& in, Rows state, Rows out, std::size_t first) {
    const std::size_t width = whole ? vectors * Simd::lanes : state.width - first;
    for (; width > 0 && first + width <= state.width; first += width) {
      const float* ahead = state.data + (state.width + first) * state.count;
      advance_strip(in, in.v.columns(first, width), state.columns(first, width), out.columns(first, width), ahead);
    }
    if constexpr (whole) DeltaRule<Simd, 1, (vectors > 1)>::advance(in, state, out, first);
  }

 private:
  using Vec = typename Simd::Vec;
  using Strip = Vec[vectors];

  /// The next head's state usually follows this one's. `ahead` is as much of it as the strip is large, to prefetch.
  static void advance_strip(const DeltaRuleInputs& in, ConstRows v, Rows state, Rows out, const float* ahead) {
    Strip recalled = {};  // Sᵀk
    Strip delta = {};     // β (v − Sᵀk)
    Strip result = {};    // Sᵀq
    pass<false, true>(in, 0, state, delta, result, recalled);
    for (std::size_t t = 0; t < v.count; ++t) {
      WASTE_UNROLL for (std::size_t j = 0; j < vectors; ++j) {
        delta[j] = in.beta[t][0] * (load_part<Simd, whole>(&v[t][j * Simd::lanes], v.width) - recalled[j]);
        result[j] = recalled[j] = Simd::zero();
      }
      if (t + 1 < v.count) {
        pass<true, true>(in, t + 1, state, delta, result, recalled);
      } else {
        pass<true, false>(in, t + 1, state, delta, result, recalled, ahead);
      }
      WASTE_UNROLL for (std::size_t j = 0; j < vectors; ++j) {
        store_part<Simd, whole>(&out[t][j * Simd::lanes], result[j], v.width);
      }
    }
  }

  /// Finishes position next − 1, and starts position `next`.
  template <bool finish, bool start>
  WASTE_INLINE static void pass(const DeltaRuleInputs& in, std::size_t next, Rows state, const Strip& delta,
                                Strip& result, Strip& recalled, const float* ahead = nullptr) {
    const float* k = finish ? in.k[next - 1].data() : nullptr;
    const float* q = finish ? in.q[next - 1].data() : nullptr;
    const float* next_k = start ? in.k[next].data() : nullptr;
    const float* decay = start ? in.decay[next].data() : nullptr;
    for (std::size_t i = 0; i < state.count; ++i) {
      if constexpr (!start) prefetch(ahead + i * state.width, sizeof(Strip));
      Strip row;
      WASTE_UNROLL for (std::size_t j = 0; j < vectors; ++j) {
        row[j] = load_part<Simd, whole>(&state[i][j * Simd::lanes], state.width);
        if constexpr (finish) {
          row[j] = Simd::fma(Simd::splat(k[i]), delta[j], row[j]);
          result[j] = Simd::fma(Simd::splat(q[i]), row[j], result[j]);
        }
        if constexpr (start) {
          row[j] *= decay[i];
          recalled[j] = Simd::fma(Simd::splat(next_k[i]), row[j], recalled[j]);
        }
      }
      WASTE_UNROLL for (std::size_t j = 0; j < vectors; ++j) {
        store_part<Simd, whole>(&state[i][j * Simd::lanes], row[j], state.width);
      }
    }
  }
};

}  // namespace waste::kernels::generic
