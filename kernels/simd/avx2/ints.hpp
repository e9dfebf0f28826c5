#pragma once

#include "kernels/simd/avx2/simd.hpp"

WASTE_AVX2_BEGIN
namespace waste::kernels::avx2 {

/// A vector of integers, made of 16-byte segments. Every tuned instruction set has an Ints with those of these
/// members that its expert kernels use. Arithmetic wraps. No pointer need be aligned.
struct Ints {
  using Floats = Simd;
  using Vec = __m256i;
  static constexpr std::size_t segments = 2;
  static constexpr std::size_t lanes = 4 * segments;
  static constexpr std::size_t bytes = 16 * segments;
  /// A sum that a loop carries has the type of its elements, as Words and Sums do. As a Vec, GCC copies and spills it.
  using Words = std::uint16_t __attribute__((vector_size(bytes)));

  /// Hides where a value came from, so that the compiler neither loads it twice nor regroups a sum and spills its
  /// terms.
  WASTE_INLINE static Vec in_register(Vec v) {
    asm("" : "+x"(v));
    return v;
  }

  static Vec zero() { return _mm256_setzero_si256(); }
  static Vec splat32(std::uint32_t x) { return _mm256_set1_epi32(static_cast<int>(x)); }
  static Vec load(const void* p) { return load_bytes(p); }
  static void store(void* p, Vec v) { store_bytes(p, v); }
  static Vec splat_segment(const void* p) { return _mm256_broadcastsi128_si256(load_segment(p)); }
  static Vec join(const Segment (&parts)[segments]) {
    return _mm256_set_m128i(load_segment(&parts[1]), load_segment(&parts[0]));
  }

  static Vec bit_and(Vec a, Vec b) { return _mm256_and_si256(a, b); }
  static Vec add8(Vec a, Vec b) { return _mm256_add_epi8(a, b); }
  /// Of unsigned bytes, rounded up.
  static Vec mean8(Vec a, Vec b) { return _mm256_avg_epu8(a, b); }
  static Vec add16(Vec a, Vec b) { return _mm256_add_epi16(a, b); }
  static Vec add32(Vec a, Vec b) { return _mm256_add_epi32(a, b); }
  template <int bits>
  static Vec shift_left16(Vec v) {
    return _mm256_slli_epi16(v, bits);
  }
  /// Shifts in zeros.
  template <int bits>
  static Vec shift_right16(Vec v) {
    return _mm256_srli_epi16(v, bits);
  }

  // These work within each segment.
  /// The bytes of `table` at `indices`, which are below 16.
  static Vec look_up(Vec table, Vec indices) { return _mm256_shuffle_epi8(table, indices); }
  /// Interleaves the elements of the low or the high halves.
  static Vec zip_low16(Vec a, Vec b) { return _mm256_unpacklo_epi16(a, b); }
  static Vec zip_high16(Vec a, Vec b) { return _mm256_unpackhi_epi16(a, b); }
  static Vec zip_low32(Vec a, Vec b) { return _mm256_unpacklo_epi32(a, b); }
  static Vec zip_high32(Vec a, Vec b) { return _mm256_unpackhi_epi32(a, b); }
  static Vec zip_low64(Vec a, Vec b) { return _mm256_unpacklo_epi64(a, b); }
  static Vec zip_high64(Vec a, Vec b) { return _mm256_unpackhi_epi64(a, b); }
  /// The elements of `a`, then of `b`, at half the width. They must fit: signed from 32 bits, unsigned from 16.
  static Vec narrow32(Vec a, Vec b) { return _mm256_packs_epi32(a, b); }
  static Vec narrow16(Vec a, Vec b) { return _mm256_packus_epi16(a, b); }

  /// 32-bit sums of the products of pairs of signed 16-bit values. Sums{} is zero.
  using Sums = std::uint32_t __attribute__((vector_size(bytes)));
  static Sums add_products(Sums sums, Vec a, Vec b) {
    sums += reinterpret_cast<Sums>(_mm256_madd_epi16(a, b));
    asm("" : "+x"(sums));  // as in_register()
    return sums;
  }
  static Vec total(Sums sums) { return reinterpret_cast<Vec>(sums); }
  /// The vectors of rows and the tokens whose Sums fill the registers.
  static constexpr std::size_t tile_vectors = 2;
  static constexpr std::size_t tile_tokens = 6;

  static Floats::Vec to_floats(Vec v) { return _mm256_cvtepi32_ps(v); }
  static Vec nearest(Floats::Vec v) { return _mm256_cvtps_epi32(v); }
  /// The f32 whose exponent field, in lane i, is p[i].
  static Floats::Vec powers_of_two(const std::byte* p) {
    const Vec exponents = _mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(p)));
    return _mm256_castsi256_ps(_mm256_slli_epi32(exponents, 23));
  }

 private:
  static __m128i load_segment(const void* p) { return _mm_loadu_si128(static_cast<const __m128i*>(p)); }
};

}  // namespace waste::kernels::avx2
WASTE_TARGET_END
