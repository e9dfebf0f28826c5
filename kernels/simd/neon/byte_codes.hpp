#pragma once
// Codes of 8 bits or fewer as the bytes that SDOT and SMMLA multiply. A part is the codes that fill one vector; it
// gives one plane of 16 weights, or two: its even columns and its odd ones.

#include "kernels/experts/expert_layout.hpp"
#include "kernels/simd/neon/ints.hpp"

namespace waste::kernels::neon {

/// Q8G, Q4G, Q3G and int4, in groups of `columns` that share a scale.
template <int bits, std::size_t columns>
struct IntegerCodes {
  static constexpr std::size_t group_cols = columns;
  static constexpr std::size_t group_bytes = columns * bits / 8;
  static constexpr std::size_t planes = bits == 8 ? 1 : 2;
  /// A weight is (its byte − bias) · unit · its scale.
  static constexpr std::int32_t bias = bits == 8 ? 0 : 1 << (bits - 1);
  static constexpr float unit = 1;

  static uint8x16_t load(const std::byte* group, std::size_t part) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(group);
    if constexpr (bits != 3) return vld1q_u8(bytes + 16 * part);
    // Twelve bytes, as two overlapping halves. Each pair of fields is moved to a byte, then spread to its nibbles.
    const uint8x16_t source = vcombine_u8(vld1_u8(bytes + 12 * part), vld1_u8(bytes + 12 * part + 4));
    const uint8x16_t spans = vqtbl1q_u8(source, uint8x16_t{0, 1, 1, 2, 3, 4, 4, 5, 10, 11, 11, 12, 13, 14, 14, 15});
    const uint16x8_t fours = vshlq_u16(vreinterpretq_u16_u8(spans), int16x8_t{0, -4, 0, -4, 0, -4, 0, -4});
    const uint8x16_t pairs = vreinterpretq_u8_u16(vsliq_n_u16(fours, vshrq_n_u16(fours, 6), 8));
    return vandq_u8(vsliq_n_u8(pairs, vshrq_n_u8(pairs, 3), 4), vdupq_n_u8(0x77));
  }

  static uint8x16_t plane(uint8x16_t codes, std::size_t p) {
    if constexpr (bits == 8) return codes;
    return p == 0 ? vandq_u8(codes, vdupq_n_u8(15)) : vshrq_n_u8(codes, 4);
  }

  static float scale(NumberType type, const std::byte* scales, std::size_t i) { return load_number(type, scales, i); }
  static Simd::Vec four_scales(NumberType type, const std::byte* scales, std::size_t i) {
    if (type == NumberType::bf16) return Simd::load_bfloats(scales + 2 * i);
    return type == NumberType::f16 ? Simd::load_halves(scales + 2 * i) : Simd::load(scales + 4 * i);
  }
};

/// As in the other tuned codecs, the exponent 0 counts as a scale of 0, and 255 as infinity.
struct Mxfp4Codes : IntegerCodes<4, mxfp4_group> {
  static constexpr std::int32_t bias = 0;
  static constexpr float unit = 0.5F;

  static uint8x16_t plane(uint8x16_t codes, std::size_t p) {
    return vqtbl1q_u8(vreinterpretq_u8_s8(vld1q_s8(mxfp4_doubled.data())), IntegerCodes::plane(codes, p));
  }

  static float scale(NumberType /*type*/, const std::byte* scales, std::size_t i) {
    return std::bit_cast<float>(std::to_integer<std::uint32_t>(scales[i]) << 23);
  }
  static Simd::Vec four_scales(NumberType /*type*/, const std::byte* scales, std::size_t i) {
    return Ints::powers_of_two(scales + i);
  }
};

}  // namespace waste::kernels::neon
