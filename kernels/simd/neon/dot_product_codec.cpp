#include "kernels/simd/neon/byte_codes.hpp"
#include "kernels/simd/neon/extensions.hpp"
// Outside the region, since processors without SDOT run the same instances.
#include "kernels/experts/expert_tiles.hpp"

WASTE_NEON_DOT_BEGIN
#include "kernels/simd/neon/quad_codec.hpp"

namespace waste::kernels::neon {
namespace {

/// See quad_products.hpp. Operand i has bytes 4i to 4i + 3 of each row, and meets lane i of the activations.
struct Sdot {
  struct Sum {
    int32x4_t high, low;
  };

  WASTE_INLINE static void arrange(uint8x16_t (&codes)[4]) {
    Ints::Vec square[4];
    WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i) square[i] = vreinterpretq_u16_u8(codes[i]);
    generic::transpose_segments<Ints>(square);
    WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i) codes[i] = vreinterpretq_u8_u16(square[i]);
  }
  static void store(int8x16_t high, int8x16_t low, std::int8_t* plane) {
    vst1q_s8(plane, high);
    vst1q_s8(plane + 16, low);
  }

  static Sum start(const std::int32_t* first) { return {vdupq_n_s32(0), vdupq_n_s32(first[1])}; }
  WASTE_INLINE static Sum add_plane(Sum sum, const int8x16_t (&w)[4], const std::int8_t* plane) {
    return {add(sum.high, w, vld1q_s8(plane)), add(sum.low, w, vld1q_s8(plane + 16))};
  }
  static int32x4_t total(Sum sum) { return vmlaq_n_s32(sum.low, sum.high, 256); }

 private:
  WASTE_INLINE static int32x4_t add(int32x4_t sum, const int8x16_t (&w)[4], int8x16_t x) {
    sum = vdotq_laneq_s32(sum, w[0], x, 0);
    sum = vdotq_laneq_s32(sum, w[1], x, 1);
    sum = vdotq_laneq_s32(sum, w[2], x, 2);
    return vdotq_laneq_s32(sum, w[3], x, 3);
  }
};

}  // namespace

std::unique_ptr<ExpertCodec> make_dot_product_codec(const ExpertFormat& format) {
  return make_quad_codec<Sdot>(format);
}

}  // namespace waste::kernels::neon
WASTE_TARGET_END
