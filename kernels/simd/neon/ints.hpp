#pragma once

#include "kernels/simd/neon/simd.hpp"

namespace waste::kernels::neon {

/// See avx2::Ints.
struct Ints {
  using Floats = Simd;
  using Vec = uint16x8_t;
  static constexpr std::size_t segments = 1;
  static constexpr std::size_t lanes = 4 * segments;
  static constexpr std::size_t bytes = 16 * segments;
  using Words = Vec;

  static Vec zero() { return vdupq_n_u16(0); }
  static Vec splat32(std::uint32_t x) { return vec(vdupq_n_u32(x)); }
  static Vec load(const void* p) { return vec(vld1q_u8(static_cast<const std::uint8_t*>(p))); }
  static void store(void* p, Vec v) { vst1q_u8(static_cast<std::uint8_t*>(p), u8(v)); }
  static Vec splat_segment(const void* p) { return load(p); }
  static Vec join(const Segment (&parts)[segments]) { return load(parts); }

  static Vec bit_and(Vec a, Vec b) { return vandq_u16(a, b); }
  static Vec add16(Vec a, Vec b) { return vaddq_u16(a, b); }
  static Vec add32(Vec a, Vec b) { return vec(vaddq_u32(u32(a), u32(b))); }
  template <int bits>
  static Vec shift_left16(Vec v) {
    return vshlq_n_u16(v, bits);
  }
  template <int bits>
  static Vec shift_right16(Vec v) {
    return vshrq_n_u16(v, bits);
  }

  static Vec look_up(Vec table, Vec indices) { return vec(vqtbl1q_u8(u8(table), u8(indices))); }
  static Vec zip_low16(Vec a, Vec b) { return vzip1q_u16(a, b); }
  static Vec zip_high16(Vec a, Vec b) { return vzip2q_u16(a, b); }
  static Vec zip_low32(Vec a, Vec b) { return vec(vzip1q_u32(u32(a), u32(b))); }
  static Vec zip_high32(Vec a, Vec b) { return vec(vzip2q_u32(u32(a), u32(b))); }
  static Vec zip_low64(Vec a, Vec b) { return vcombine_u16(vget_low_u16(a), vget_low_u16(b)); }
  static Vec zip_high64(Vec a, Vec b) { return vcombine_u16(vget_high_u16(a), vget_high_u16(b)); }
  static Vec narrow32(Vec a, Vec b) { return vuzp1q_u16(a, b); }
  static Vec narrow16(Vec a, Vec b) { return vec(vuzp1q_u8(u8(a), u8(b))); }

  /// The two products of a pair stay apart until total().
  struct Sums {
    int32x4_t low;
    int32x4_t high;
  };
  static Sums add_products(Sums sums, Vec a, Vec b) {
    const int16x8_t x = vreinterpretq_s16_u16(a);
    const int16x8_t y = vreinterpretq_s16_u16(b);
    return {vmlal_s16(sums.low, vget_low_s16(x), vget_low_s16(y)), vmlal_high_s16(sums.high, x, y)};
  }
  static Vec total(Sums sums) { return vreinterpretq_u16_s32(vpaddq_s32(sums.low, sums.high)); }
  static constexpr std::size_t tile_vectors = 2;
  static constexpr std::size_t tile_tokens = 6;

  static Floats::Vec to_floats(Vec v) { return vcvtq_f32_s32(vreinterpretq_s32_u16(v)); }
  static Vec nearest(Floats::Vec v) { return vreinterpretq_u16_s32(vcvtnq_s32_f32(v)); }
  static Floats::Vec powers_of_two(const std::byte* p) {
    std::uint32_t exponents = 0;
    std::memcpy(&exponents, p, sizeof exponents);
    const uint16x8_t words = vmovl_u8(vcreate_u8(exponents));
    return vreinterpretq_f32_u32(vshlq_n_u32(vmovl_u16(vget_low_u16(words)), 23));
  }

 private:
  static uint8x16_t u8(Vec v) { return vreinterpretq_u8_u16(v); }
  static uint32x4_t u32(Vec v) { return vreinterpretq_u32_u16(v); }
  static Vec vec(uint8x16_t v) { return vreinterpretq_u16_u8(v); }
  static Vec vec(uint32x4_t v) { return vreinterpretq_u16_u32(v); }
};

}  // namespace waste::kernels::neon
