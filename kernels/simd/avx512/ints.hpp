#pragma once

#include "kernels/simd/avx512/simd.hpp"

WASTE_AVX512_BEGIN
namespace waste::kernels::avx512 {

/// See avx2::Ints.
struct Ints {
  using Floats = Simd;
  using Vec = __m512i;
  static constexpr std::size_t segments = 4;
  static constexpr std::size_t lanes = 4 * segments;
  static constexpr std::size_t bytes = 16 * segments;
  using Words = std::uint16_t __attribute__((vector_size(bytes)));

  static Vec zero() { return _mm512_setzero_si512(); }
  static Vec splat32(std::uint32_t x) { return _mm512_set1_epi32(static_cast<int>(x)); }
  static Vec load(const void* p) { return load_bytes(p); }
  static void store(void* p, Vec v) { store_bytes(p, v); }
  static __m128i load_segment(const void* p) { return _mm_loadu_si128(static_cast<const __m128i*>(p)); }
  static Vec splat_segment(const void* p) { return _mm512_broadcast_i32x4(load_segment(p)); }
  static Vec join(const Segment (&parts)[segments]) {
    Vec v = _mm512_castsi128_si512(load_segment(&parts[0]));
    v = _mm512_inserti32x4(v, load_segment(&parts[1]), 1);
    v = _mm512_inserti32x4(v, load_segment(&parts[2]), 2);
    return _mm512_inserti32x4(v, load_segment(&parts[3]), 3);
  }

  static Vec bit_and(Vec a, Vec b) { return _mm512_and_si512(a, b); }
  static Vec add16(Vec a, Vec b) { return _mm512_add_epi16(a, b); }
  static Vec add32(Vec a, Vec b) { return _mm512_add_epi32(a, b); }
  template <int bits>
  static Vec shift_left16(Vec v) {
    return _mm512_slli_epi16(v, bits);
  }
  template <int bits>
  static Vec shift_right16(Vec v) {
    return _mm512_srli_epi16(v, bits);
  }

  static Vec look_up(Vec table, Vec indices) { return _mm512_shuffle_epi8(table, indices); }
  static Vec zip_low16(Vec a, Vec b) { return _mm512_unpacklo_epi16(a, b); }
  static Vec zip_high16(Vec a, Vec b) { return _mm512_unpackhi_epi16(a, b); }
  static Vec zip_low32(Vec a, Vec b) { return _mm512_unpacklo_epi32(a, b); }
  static Vec zip_high32(Vec a, Vec b) { return _mm512_unpackhi_epi32(a, b); }
  static Vec zip_low64(Vec a, Vec b) { return _mm512_unpacklo_epi64(a, b); }
  static Vec zip_high64(Vec a, Vec b) { return _mm512_unpackhi_epi64(a, b); }
  static Vec narrow32(Vec a, Vec b) { return _mm512_packs_epi32(a, b); }
  static Vec narrow16(Vec a, Vec b) { return _mm512_packus_epi16(a, b); }

  using Sums = std::int32_t __attribute__((vector_size(bytes)));
  static Sums add_products(Sums sums, Vec a, Vec b) {
    return reinterpret_cast<Sums>(_mm512_dpwssd_epi32(total(sums), a, b));
  }
  static Vec total(Sums sums) { return reinterpret_cast<Vec>(sums); }
  static constexpr std::size_t tile_vectors = 4;
  static constexpr std::size_t tile_tokens = 6;

  static Floats::Vec to_floats(Vec v) { return _mm512_cvtepi32_ps(v); }
  static Vec nearest(Floats::Vec v) { return _mm512_cvtps_epi32(v); }
  static Floats::Vec powers_of_two(const std::byte* p) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu8_epi32(load_segment(p)), 23));
  }

  // The rest is particular to AVX-512.
  /// The bits of `a` where `mask` is set, and those of `b` elsewhere.
  static Vec select_bits(std::uint32_t mask, Vec a, Vec b) {
    return _mm512_ternarylogic_epi32(a, splat32(mask), b, 0xE2);
  }
  /// Adds each lane's four unsigned bytes to its sum.
  static Sums add_bytes(Sums sums, Vec v) {
    return reinterpret_cast<Sums>(_mm512_dpbusd_epi32(total(sums), v, splat32(0x01010101U)));
  }
};

/// Interleaving 64 bytes into four vectors of lanes swaps the roles of segment and vector. This maps either order of
/// the rows to the other.
inline std::size_t transposed_row(std::size_t row) { return row / 4 % 4 * 16 + row / 16 * 4 + row % 4; }

}  // namespace waste::kernels::avx512
WASTE_TARGET_END
