#pragma once

#include <arm_neon.h>

#include "kernels/simd/target.hpp"

// NEON is the baseline of AArch64 and needs no region. extensions.hpp says when code in these may run.
#ifdef __clang__
#define WASTE_NEON_DOT_BEGIN WASTE_TARGET_BEGIN("dotprod")
#define WASTE_NEON_I8MM_BEGIN WASTE_TARGET_BEGIN("dotprod,i8mm")
#else
#define WASTE_NEON_DOT_BEGIN WASTE_TARGET_BEGIN("arch=armv8.2-a+dotprod")
#define WASTE_NEON_I8MM_BEGIN WASTE_TARGET_BEGIN("arch=armv8.2-a+dotprod+i8mm")
#endif

namespace waste::kernels::neon {

/// See portable::Simd.
struct Simd {
  using Vec = float32x4_t;
  static constexpr std::size_t lanes = 4;
  static constexpr std::size_t registers = 32;

  static Vec in_register(Vec v) { return v; }
  static Vec zero() { return vdupq_n_f32(0); }
  static Vec splat(float x) { return vdupq_n_f32(x); }
  static Vec load(const void* p) { return vreinterpretq_f32_u8(vld1q_u8(static_cast<const std::uint8_t*>(p))); }
  static void store(void* p, Vec v) { vst1q_u8(static_cast<std::uint8_t*>(p), vreinterpretq_u8_f32(v)); }
  static Vec load_first(const void* p, std::size_t n) {
    Vec v = zero();
    std::memcpy(&v, p, 4 * n);
    return v;
  }
  static void store_first(void* p, Vec v, std::size_t n) { std::memcpy(p, &v, 4 * n); }
  static Vec load_halves(const std::byte* p) {
    return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(reinterpret_cast<const std::uint8_t*>(p))));
  }
  static Vec load_bfloats(const std::byte* p) {
    const uint16x4_t words = vreinterpret_u16_u8(vld1_u8(reinterpret_cast<const std::uint8_t*>(p)));
    return vreinterpretq_f32_u32(vshll_n_u16(words, 16));
  }
  static void load_fp8(const std::byte* p, Vec (&out)[2]) {
    const int16x8_t words = vshll_n_s8(vld1_s8(reinterpret_cast<const std::int8_t*>(p)), 7);
    const float16x8_t halves = vreinterpretq_f16_s16(vbicq_s16(words, vdupq_n_s16(0x4000)));
    out[0] = vcvt_f32_f16(vget_low_f16(halves));
    out[1] = vcvt_high_f32_f16(halves);
  }

  static Vec fma(Vec a, Vec b, Vec c) { return vfmaq_f32(c, a, b); }
  static Vec max(Vec a, Vec b) { return vmaxq_f32(a, b); }
  static Vec min(Vec a, Vec b) { return vminq_f32(a, b); }
  template <int bits>
  static Vec shift_left(Vec v) {
    return vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(v), bits));
  }

  static float sum(Vec v) { return vaddvq_f32(v); }
  static float largest(Vec v) { return vmaxvq_f32(v); }
};

}  // namespace waste::kernels::neon
