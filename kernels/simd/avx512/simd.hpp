#pragma once

#include "kernels/simd/target.hpp"

#ifdef WASTE_SIMDE
#include "kernels/simd/avx512/simde.hpp"
#define WASTE_AVX512_BEGIN WASTE_TARGET_BEGIN("sse2")
#else
// GCC 12 takes the deliberately undefined operands inside its own intrinsics for mistakes.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#define WASTE_AVX512_BEGIN WASTE_TARGET_BEGIN("avx2,fma,f16c,avx512f,avx512bw,avx512vl,avx512dq,avx512vnni,avx512vbmi")
#endif

WASTE_AVX512_BEGIN
namespace waste::kernels::avx512 {

/// See portable::Simd.
struct Simd {
  using Vec = __m512;
  static constexpr std::size_t lanes = 16;
  static constexpr std::size_t registers = 32;

  WASTE_INLINE static Vec in_register(Vec v) {
#ifndef WASTE_SIMDE
    asm("" : "+v"(v));
#endif
    return v;
  }
  static Vec zero() { return _mm512_setzero_ps(); }
  static Vec splat(float x) { return _mm512_set1_ps(x); }
  static Vec load(const void* p) { return _mm512_loadu_ps(p); }
  static void store(void* p, Vec v) { _mm512_storeu_ps(p, v); }
  static Vec load_first(const void* p, std::size_t n) { return _mm512_maskz_loadu_ps((1U << n) - 1, p); }
  static void store_first(void* p, Vec v, std::size_t n) { _mm512_mask_storeu_ps(p, (1U << n) - 1, v); }
  static Vec load_halves(const std::byte* p) {
    return _mm512_cvtph_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(p)));
  }
  static Vec load_bfloats(const std::byte* p) {
    const __m512i words = _mm512_cvtepu16_epi32(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(p)));
    return _mm512_castsi512_ps(_mm512_slli_epi32(words, 16));
  }
  static void load_fp8(const std::byte* p, Vec (&out)[2]) {
    const __m512i words = _mm512_cvtepi8_epi16(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(p)));
    const __m512i halves = _mm512_andnot_si512(_mm512_set1_epi16(0x4000), _mm512_slli_epi16(words, 7));
    out[0] = _mm512_cvtph_ps(_mm512_castsi512_si256(halves));
    out[1] = _mm512_cvtph_ps(_mm512_extracti64x4_epi64(halves, 1));
  }

  static Vec fma(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a, b, c); }
  static Vec max(Vec a, Vec b) { return _mm512_max_ps(a, b); }
  static Vec min(Vec a, Vec b) { return _mm512_min_ps(a, b); }
  template <int bits>
  static Vec shift_left(Vec v) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(v), bits));
  }

  static float sum(Vec v) { return _mm512_reduce_add_ps(v); }
  static float largest(Vec v) { return _mm512_reduce_max_ps(v); }
};

inline __m512i load_bytes(const void* p) { return _mm512_loadu_si512(p); }
inline void store_bytes(void* p, __m512i v) { _mm512_storeu_si512(p, v); }

}  // namespace waste::kernels::avx512
WASTE_TARGET_END
