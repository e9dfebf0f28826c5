#include "kernels/simd/neon/byte_codes.hpp"
#include "kernels/simd/neon/extensions.hpp"
// Outside the region, since processors without SMMLA run the same instances.
#include "kernels/experts/expert_tiles.hpp"
#include "kernels/trunk/float_trunk.hpp"

WASTE_NEON_I8MM_BEGIN
#include "kernels/simd/neon/quad_codec.hpp"
#include "kernels/trunk/integer_trunk.hpp"

namespace waste::kernels::neon {
namespace {

/// See quad_products.hpp. SMMLA multiplies two vectors of eight bytes by two others. Here those are two rows, and the
/// high and the low bytes of one token, so that no product is wasted however many tokens there are.
struct Smmla {
  using Simd = neon::Simd;
  /// Rows 0 and 1, and rows 2 and 3. Each row has its sum with the high bytes and then that with the low ones.
  struct Sum {
    int32x4_t upper, lower;
  };

  WASTE_INLINE static void arrange(uint8x16_t (&codes)[4]) {
    const uint8x16_t rows[4] = {codes[0], codes[1], codes[2], codes[3]};
    WASTE_UNROLL for (std::size_t pair = 0; pair < 2; ++pair) {
      const uint64x2_t first = vreinterpretq_u64_u8(rows[2 * pair]);
      const uint64x2_t second = vreinterpretq_u64_u8(rows[2 * pair + 1]);
      codes[pair] = vreinterpretq_u8_u64(vzip1q_u64(first, second));
      codes[pair + 2] = vreinterpretq_u8_u64(vzip2q_u64(first, second));
    }
  }
  static void store(int8x16_t high, int8x16_t low, std::int8_t* plane) {
    vst1q_s8(plane, vcombine_s8(vget_low_s8(high), vget_low_s8(low)));
    vst1q_s8(plane + 16, vcombine_s8(vget_high_s8(high), vget_high_s8(low)));
  }

  static Sum start(const std::int32_t* first) {
    std::int64_t both = 0;
    std::memcpy(&both, first, sizeof both);
    const int32x4_t pair = vreinterpretq_s32_s64(vdupq_n_s64(both));
    return {pair, pair};
  }
  WASTE_INLINE static Sum add_plane(Sum sum, const int8x16_t (&w)[4], const std::int8_t* plane) {
    const int8x16_t front = vld1q_s8(plane);
    const int8x16_t back = vld1q_s8(plane + 16);
    return {vmmlaq_s32(vmmlaq_s32(sum.upper, w[0], front), w[2], back),
            vmmlaq_s32(vmmlaq_s32(sum.lower, w[1], front), w[3], back)};
  }
  static int32x4_t total(Sum sum) {
    return vmlaq_n_s32(vuzp2q_s32(sum.upper, sum.lower), vuzp1q_s32(sum.upper, sum.lower), 256);
  }
};

/// What IntegerTrunk needs of a product, for one token or for many.
template <int bits>
struct QuadTrunk {
  using Layout = QuadProducts<Smmla, IntegerCodes<bits, generic::integer_group>>;

  struct Inputs {
    const std::byte* packed;
    std::size_t stride;

    const std::byte* operator[](std::size_t token) const { return packed + token * stride; }
  };

  static void pack(std::span<const float> x, std::byte* packed) { Layout::pack(x, packed); }
  static void multiply(const TrunkMatrix& w, const std::byte* packed, Rows y, std::byte* scratch) {
    const std::size_t groups = w.row.groups();
    Layout::multiply({w.codes, w.row.code_bytes(), w.scales, w.row.scale_bytes(), w.row.scale_type(), groups, 1},
                     Inputs{packed, Layout::packed_bytes(groups)}, y.columns(0, w.rows), scratch);
  }
};

}  // namespace
}  // namespace waste::kernels::neon

namespace waste::kernels {

template <int bits>
class generic::IntegerMatvec<neon::Smmla, bits> : public neon::QuadTrunk<bits> {};
template <int bits>
class generic::IntegerMatmul<neon::Smmla, bits> : public neon::QuadTrunk<bits> {};

const TrunkKernels& neon::i8mm_trunk() {
  static constexpr generic::IntegerTrunk<Smmla> trunk;
  return trunk;
}

std::unique_ptr<ExpertCodec> neon::make_i8mm_codec(const ExpertFormat& format) {
  return make_quad_codec<Smmla>(format);
}

}  // namespace waste::kernels
WASTE_TARGET_END
