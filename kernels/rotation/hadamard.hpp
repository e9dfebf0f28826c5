#pragma once
// Included as kernels/simd/target.hpp describes, after rotation.hpp.

#include "kernels/simd/memory.hpp"

namespace waste::kernels::generic {

/// Every instruction set pairs the values in the same order, nearest first, and so rounds alike.
template <class Simd>
class Hadamard {
 public:
  template <std::size_t size = rotation_block>
  static void rotate(std::span<const float> x, float* y) {
    for (; x.size() >= size; x = x.subspan(size), y += size) block<size>(x.data(), y);
    if constexpr (size > 1) {
      if (!x.empty()) rotate<size / 2>(x, y);
    }
  }

 private:
  using Vec = typename Simd::Vec;
  static constexpr std::size_t lanes = Simd::lanes;

  /// Pairs lanes that are `step` or more apart, and below `size`. A product with ±1 is exact, fused or not.
  template <std::size_t step, std::size_t size, std::size_t... lane>
  WASTE_INLINE static Vec pair_lanes(Vec v, std::index_sequence<lane...> every_lane) {
    if constexpr (step >= size) {
      return v;
    } else {
      const Vec signs{((lane & step) != 0 ? -1.0F : 1.0F)...};
      return pair_lanes<2 * step, size>(Simd::fma(v, signs, __builtin_shufflevector(v, v, (lane ^ step)...)),
                                        every_lane);
    }
  }

  template <std::size_t count>
  WASTE_INLINE static void pair_vectors(Vec* v) {
    if constexpr (count > 1) {
      pair_vectors<count / 2>(v);
      pair_vectors<count / 2>(v + count / 2);
      WASTE_UNROLL for (std::size_t i = 0; i < count / 2; ++i) {
        const Vec sum = v[i] + v[i + count / 2];
        v[i + count / 2] = v[i] - v[i + count / 2];
        v[i] = sum;
      }
    }
  }

  template <std::size_t size>
  static void block(const float* x, float* y) {
    constexpr std::size_t used = std::min(size, lanes);
    constexpr std::size_t count = size / used;
    constexpr int stages = std::countr_zero(size);
    constexpr float scale = (stages % 2 == 0 ? 1.0F : 0.70710678F) / (1 << (stages / 2));
    Vec v[count];
    WASTE_UNROLL for (std::size_t i = 0; i < count; ++i) {
      const Vec signs = Simd::load(rotation_signs.data() + i * lanes);
      v[i] = pair_lanes<1, used>(load_part < Simd, used == lanes > (x + i * lanes, used) * signs,
                                 std::make_index_sequence<lanes>());
    }
    pair_vectors<count>(v);
    WASTE_UNROLL for (std::size_t i = 0; i < count; ++i) {
      store_part<Simd, used == lanes>(y + i * lanes, v[i] * Simd::splat(scale), used);
    }
  }
};

}  // namespace waste::kernels::generic
