#pragma once
// The AVX-512 intrinsics as SIMDe emulates them, and those that version 0.7.4 lacks. Ours replace a later version's,
// so that the tests' guard pages hold a masked move to its mask whichever is installed.

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#include "kernels/simd/target.hpp"

namespace waste::kernels::emulated {

template <class T>
using Lanes = std::array<T, 16>;

/// Applies `function` to each of 16 lanes of type From.
template <class Result, class From, class Source, class Function>
Result convert(Source source, Function function) {
  const auto from = std::bit_cast<Lanes<From>>(source);
  Lanes<decltype(function(From{}))> to;
  std::transform(from.begin(), from.end(), to.begin(), function);
  return std::bit_cast<Result>(to);
}

/// In the order of the compilers' own sequence: the upper half onto the lower, until one lane is left.
template <class Function>
float reduce(__m512 v, Function function) {
  auto lanes = std::bit_cast<Lanes<float>>(v);
  for (std::size_t half = 8; half > 0; half /= 2) {
    for (std::size_t i = 0; i < half; ++i) lanes[i] = function(lanes[i], lanes[i + half]);
  }
  return lanes[0];
}

inline void copy_lanes(void* to, unsigned mask, const void* from) {
  for (std::size_t i = 0; i < 16; ++i) {
    if ((mask >> i & 1U) != 0) std::memcpy(static_cast<char*>(to) + 4 * i, static_cast<const char*>(from) + 4 * i, 4);
  }
}

inline __m512 maskz_loadu_ps(unsigned mask, const void* p) {
  __m512 v = _mm512_setzero_ps();
  copy_lanes(&v, mask, p);
  return v;
}
inline void mask_storeu_ps(void* p, unsigned mask, __m512 v) { copy_lanes(p, mask, &v); }

inline __m512 cvtph_ps(__m256i v) { return convert<__m512, std::uint16_t>(v, from_half); }
inline __m512 cvtepi32_ps(__m512i v) {
  return convert<__m512, std::int32_t>(v, [](std::int32_t x) { return static_cast<float>(x); });
}
inline __m512i cvtepu8_epi32(__m128i v) {
  return convert<__m512i, std::uint8_t>(v, [](std::uint8_t x) { return std::int32_t{x}; });
}
inline __m512i cvtepu16_epi32(__m256i v) {
  return convert<__m512i, std::uint16_t>(v, [](std::uint16_t x) { return std::int32_t{x}; });
}
inline __m512i cvtps_epi32(__m512 v) {
  return convert<__m512i, float>(v, [](float x) {
    return std::fabs(x) < 0x1p31F ? static_cast<std::int32_t>(std::lrint(x)) : std::numeric_limits<std::int32_t>::min();
  });
}

inline float reduce_add_ps(__m512 v) {
  return reduce(v, [](float a, float b) { return a + b; });
}
inline float reduce_max_ps(__m512 v) {
  return reduce(v, [](float a, float b) { return a > b ? a : b; });
}

}  // namespace waste::kernels::emulated

#undef _mm512_maskz_loadu_ps
#define _mm512_maskz_loadu_ps waste::kernels::emulated::maskz_loadu_ps
#undef _mm512_mask_storeu_ps
#define _mm512_mask_storeu_ps waste::kernels::emulated::mask_storeu_ps
#undef _mm512_cvtph_ps
#define _mm512_cvtph_ps waste::kernels::emulated::cvtph_ps
#undef _mm512_cvtepi32_ps
#define _mm512_cvtepi32_ps waste::kernels::emulated::cvtepi32_ps
#undef _mm512_cvtepu8_epi32
#define _mm512_cvtepu8_epi32 waste::kernels::emulated::cvtepu8_epi32
#undef _mm512_cvtepu16_epi32
#define _mm512_cvtepu16_epi32 waste::kernels::emulated::cvtepu16_epi32
#undef _mm512_cvtps_epi32
#define _mm512_cvtps_epi32 waste::kernels::emulated::cvtps_epi32
#undef _mm512_reduce_add_ps
#define _mm512_reduce_add_ps waste::kernels::emulated::reduce_add_ps
#undef _mm512_reduce_max_ps
#define _mm512_reduce_max_ps waste::kernels::emulated::reduce_max_ps
