#include "kernels/simd/neon/byte_codes.hpp"
#include "kernels/simd/neon/extensions.hpp"
// Outside the region, since processors without SDOT run the same instances.
#include "kernels/trunk/float_trunk.hpp"

WASTE_NEON_DOT_BEGIN
#include "kernels/trunk/integer_trunk.hpp"

namespace waste::kernels::neon {
namespace {

/// See kernels/trunk/integer_layout.hpp.
struct ByteDot {
  using Simd = neon::Simd;
  using Ints = uint8x16_t;
  struct Operand {
    int8x16_t high, low;
  };
  struct Sum {
    int32x4_t high, low;
  };
  static constexpr std::size_t lane_weights = 4;
  static constexpr std::size_t matmul_vectors = 4;
  static constexpr std::size_t matmul_tokens = 3;
  static constexpr std::size_t low_offset = generic::low_bytes_offset;

  template <int bits>
  static Ints load_codes(const std::byte* group, std::size_t part) {
    return IntegerCodes<bits, generic::integer_group>::load(group, part);
  }
  template <int bits>
  static Ints plane(Ints codes, std::size_t p) {
    return IntegerCodes<bits, generic::integer_group>::plane(codes, p);
  }

  static Ints in_register(Ints lanes) { return lanes; }
  static Operand in_register(Operand x) { return x; }

  static Operand load_operand(const std::byte* p) {
    const auto* bytes = reinterpret_cast<const std::int8_t*>(p);
    return {vld1q_s8(bytes), vld1q_s8(bytes + low_offset)};
  }
  static Operand splat_operand(const std::byte* p) { return {splat_lane(p), splat_lane(p + low_offset)}; }

  static Sum sum_in_every_lane(std::int32_t x) { return {vdupq_n_s32(0), vdupq_n_s32(x)}; }
  static Sum add_products(Sum sum, Ints weights, Operand x) {
    const int8x16_t w = vreinterpretq_s8_u8(weights);
    return {vdotq_s32(sum.high, w, x.high), vdotq_s32(sum.low, w, x.low)};
  }
  static Simd::Vec to_float(Sum sum) { return vcvtq_f32_s32(vmlaq_n_s32(sum.low, sum.high, 256)); }

  static void zip(Ints a, Ints b, Ints& low, Ints& high) {
    low = vreinterpretq_u8_u32(vzip1q_u32(vreinterpretq_u32_u8(a), vreinterpretq_u32_u8(b)));
    high = vreinterpretq_u8_u32(vzip2q_u32(vreinterpretq_u32_u8(a), vreinterpretq_u32_u8(b)));
  }

 private:
  static int8x16_t splat_lane(const std::byte* p) {
    std::int32_t lane = 0;
    std::memcpy(&lane, p, sizeof lane);
    return vreinterpretq_s8_s32(vdupq_n_s32(lane));
  }
};

}  // namespace

const TrunkKernels& dot_product_trunk() {
  static constexpr generic::IntegerTrunk<ByteDot> trunk;
  return trunk;
}

}  // namespace waste::kernels::neon
WASTE_TARGET_END
