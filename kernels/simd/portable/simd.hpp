#pragma once

#include "kernels/simd/target.hpp"

namespace waste::kernels::portable {

/// A vector of f32. Every instruction set has a Simd with these members, and kernels/generic is written on them.
/// Vec has the compiler's lane-wise arithmetic, comparison and ?: operators. No pointer need be aligned.
struct Simd {
  using Vec = float __attribute__((vector_size(16)));
  static constexpr std::size_t lanes = 4;
  static constexpr std::size_t registers = 16;

  /// Keeps the compiler from loading a value again for each use, where it would.
  static Vec in_register(Vec v) { return v; }
  static Vec zero() { return Vec{}; }
  static Vec splat(float x) { return Vec{x, x, x, x}; }
  static Vec load(const void* p) { return load_first(p, lanes); }
  static void store(void* p, Vec v) { store_first(p, v, lanes); }
  /// Touches only n ≤ lanes values; the other lanes are zero.
  static Vec load_first(const void* p, std::size_t n) {
    Vec v{};
    std::memcpy(&v, p, 4 * n);
    return v;
  }
  static void store_first(void* p, Vec v, std::size_t n) { std::memcpy(p, &v, 4 * n); }
  /// Widens `lanes` f16 values.
  static Vec load_halves(const std::byte* p) {
    return Vec{load_half(p, 0), load_half(p, 1), load_half(p, 2), load_half(p, 3)};
  }
  /// Widens `lanes` bf16 values.
  static Vec load_bfloats(const std::byte* p) {
    Vec v{};
    for (std::size_t i = 0; i < lanes; ++i) v[i] = load_number(NumberType::bf16, p, i);
    return v;
  }
  /// Widens 2 · `lanes` E4M3 values by way of fp8_as_half(), so that they come out divided by fp8_per_half.
  static void load_fp8(const std::byte* p, Vec (&out)[2]) {
    for (std::size_t i = 0; i < 2 * lanes; ++i) out[i / lanes][i % lanes] = from_half(fp8_as_half(p[i]));
  }

  /// a · b + c, fused on every instruction set but this one.
  static Vec fma(Vec a, Vec b, Vec c) { return a * b + c; }
  /// A NaN in `b` is returned; one in `a` may be lost.
  static Vec max(Vec a, Vec b) { return a > b ? a : b; }
  static Vec min(Vec a, Vec b) { return a < b ? a : b; }
  /// The lanes' bits, shifted left.
  template <int bits>
  static Vec shift_left(Vec v) {
    using Words = std::uint32_t __attribute__((vector_size(16)));
    return reinterpret_cast<Vec>(reinterpret_cast<Words>(v) << bits);
  }

  static float sum(Vec v) { return (v[0] + v[2]) + (v[1] + v[3]); }
  static float largest(Vec v) { return std::max(std::max(v[0], v[2]), std::max(v[1], v[3])); }
};

}  // namespace waste::kernels::portable
