#pragma once

#include <immintrin.h>

#include "kernels/simd/target.hpp"

#define WASTE_AVX2_BEGIN WASTE_TARGET_BEGIN("avx2,fma,f16c,bmi2")

WASTE_AVX2_BEGIN
namespace waste::kernels::avx2 {

/// See portable::Simd.
struct Simd {
  using Vec = __m256;
  static constexpr std::size_t lanes = 8;
  static constexpr std::size_t registers = 16;

  WASTE_INLINE static Vec in_register(Vec v) {
    asm("" : "+x"(v));
    return v;
  }
  static Vec zero() { return _mm256_setzero_ps(); }
  static Vec splat(float x) { return _mm256_set1_ps(x); }
  static Vec load(const void* p) { return _mm256_loadu_ps(static_cast<const float*>(p)); }
  static void store(void* p, Vec v) { _mm256_storeu_ps(static_cast<float*>(p), v); }
  // Masked moves are slow on AMD processors, and emulators let them fault beyond the mask.
  static Vec load_first(const void* p, std::size_t n) {
    Vec v = zero();
    std::memcpy(&v, p, 4 * n);
    return v;
  }
  static void store_first(void* p, Vec v, std::size_t n) { std::memcpy(p, &v, 4 * n); }
  static Vec load_halves(const std::byte* p) {
    return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(p)));
  }
  static Vec load_bfloats(const std::byte* p) {
    const __m256i words = _mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(p)));
    return _mm256_castsi256_ps(_mm256_slli_epi32(words, 16));
  }
  // Moved straight into an f32, small values would be subnormal, and multiplying those is slow.
  static void load_fp8(const std::byte* p, Vec (&out)[2]) {
    const __m256i words = _mm256_cvtepi8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(p)));
    const __m256i halves = _mm256_andnot_si256(_mm256_set1_epi16(0x4000), _mm256_slli_epi16(words, 7));
    out[0] = _mm256_cvtph_ps(_mm256_castsi256_si128(halves));
    // The high half goes through memory, which leaves the shuffle units to the conversions: a quarter faster on Zen 3.
    __m256i stored = halves;
    asm("" : "+m"(stored));
    out[1] = load_halves(reinterpret_cast<const std::byte*>(&stored) + 16);
  }

  static Vec fma(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a, b, c); }
  static Vec max(Vec a, Vec b) { return _mm256_max_ps(a, b); }
  static Vec min(Vec a, Vec b) { return _mm256_min_ps(a, b); }
  template <int bits>
  static Vec shift_left(Vec v) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(v), bits));
  }

  static float sum(Vec v) {
    __m128 x = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
    x = x + _mm_movehl_ps(x, x);
    return x[0] + x[1];
  }
  static float largest(Vec v) {
    __m128 x = _mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    x = _mm_max_ps(x, _mm_movehl_ps(x, x));
    return x[0] > x[1] ? x[0] : x[1];
  }
};

inline __m256i load_bytes(const void* p) { return _mm256_loadu_si256(static_cast<const __m256i*>(p)); }
inline void store_bytes(void* p, __m256i v) { _mm256_storeu_si256(static_cast<__m256i*>(p), v); }

}  // namespace waste::kernels::avx2
WASTE_TARGET_END
