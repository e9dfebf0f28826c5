// The product of a decoded tile with many tokens. Both sides have 16 bits, and so four products of bytes for each pair
// of values; SMMLA still takes half the instructions that SMLAL does.

#include "kernels/simd/neon/extensions.hpp"
#include "kernels/simd/neon/simd.hpp"

WASTE_NEON_I8MM_BEGIN
namespace waste::kernels::neon {
namespace {

constexpr std::size_t quads = block_rows / 4;

/// One position of four rows, two rows to a vector. A weight is 256 · high + low.
struct WeightBytes {
  int8x16_t high[2];
  uint8x16_t low[2];
};
using TileBytes = WeightBytes[quads][chunk_positions];

/// Leaves a row's eight 16-bit values in the order 0, 2, 1, 3, 4, 6, 5, 7.
WASTE_INLINE WeightBytes split_weights(const WeightTile& tile, std::size_t quad, std::size_t position) {
  uint8x16_t pairs[position_pairs];
  WASTE_UNROLL for (std::size_t i = 0; i < position_pairs; ++i) {
    pairs[i] = vreinterpretq_u8_u32(vld1q_u32(&tile.pairs[position * position_pairs + i][4 * quad]));
  }
  const uint32x4_t low_front = vreinterpretq_u32_u8(vtrn1q_u8(pairs[0], pairs[1]));
  const uint32x4_t low_back = vreinterpretq_u32_u8(vtrn1q_u8(pairs[2], pairs[3]));
  const uint32x4_t high_front = vreinterpretq_u32_u8(vtrn2q_u8(pairs[0], pairs[1]));
  const uint32x4_t high_back = vreinterpretq_u32_u8(vtrn2q_u8(pairs[2], pairs[3]));
  return {
      {vreinterpretq_s8_u32(vzip1q_u32(high_front, high_back)),
       vreinterpretq_s8_u32(vzip2q_u32(high_front, high_back))},
      {vreinterpretq_u8_u32(vzip1q_u32(low_front, low_back)), vreinterpretq_u8_u32(vzip2q_u32(low_front, low_back))}};
}

/// The high bytes of a position and then its low ones, both signed, in the order of the weights.
WASTE_INLINE int8x16_t split_input(const std::byte* position) {
  const uint16x8_t half = vdupq_n_u16(128);
  const uint16x8_t values = vreinterpretq_u16_u8(vld1q_u8(reinterpret_cast<const std::uint8_t*>(position)));
  return vqtbl1q_s8(vreinterpretq_s8_u16(veorq_u16(vaddq_u16(values, half), half)),
                    uint8x16_t{1, 5, 3, 7, 9, 13, 11, 15, 0, 4, 2, 6, 8, 12, 10, 14});
}

/// 256 · high + low. The terms may wrap around, though no product of a chunk does.
WASTE_INLINE int32x4_t join(int32x4_t high, int32x4_t low) {
  return vreinterpretq_s32_u32(vmlaq_n_u32(vreinterpretq_u32_s32(low), vreinterpretq_u32_s32(high), 256));
}

/// The tokens stay in registers while the weights pass by.
template <std::size_t tokens>
void multiply_tokens(const TileBytes& weights, const TileInputs& inputs, std::size_t first, float* totals) {
  constexpr std::size_t input_bytes = chunk_cols * sizeof(std::int16_t);
  int8x16_t x[tokens][chunk_positions];
  float scales[tokens];
  WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
    const std::byte* input = inputs.packed[first + t] + inputs.pairs_offset;
    prefetch(input + input_bytes, input_bytes);
    WASTE_UNROLL for (std::size_t i = 0; i < chunk_positions; ++i) x[t][i] = split_input(input + 16 * i);
    scales[t] = *reinterpret_cast<const float*>(inputs.packed[first + t] + inputs.scale_offset);
  }
  for (std::size_t quad = 0; quad < quads; ++quad) {
    int32x4_t high[tokens][2] = {};
    int32x4_t low[tokens][2] = {};
    WASTE_UNROLL for (std::size_t position = 0; position < chunk_positions; ++position) {
      const WeightBytes& w = weights[quad][position];
      WASTE_UNROLL for (std::size_t i = 0; i < 2 * tokens; ++i) {
        high[i / 2][i % 2] = vmmlaq_s32(high[i / 2][i % 2], w.high[i % 2], x[i / 2][position]);
        low[i / 2][i % 2] = vusmmlaq_s32(low[i / 2][i % 2], w.low[i % 2], x[i / 2][position]);
      }
    }
    WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
      const int32x4_t upper = join(high[t][0], low[t][0]);
      const int32x4_t lower = join(high[t][1], low[t][1]);
      const Simd::Vec products = vcvtq_f32_s32(join(vuzp1q_s32(upper, lower), vuzp2q_s32(upper, lower)));
      float* total = totals + (first + t) * block_rows + 4 * quad;
      vst1q_f32(total, vfmaq_n_f32(vld1q_f32(total), products, scales[t]));
    }
  }
}

}  // namespace

void i8mm_multiply_tile(const WeightTile& tile, const TileInputs& inputs, float* totals) {
  TileBytes weights;
  for (std::size_t quad = 0; quad < quads; ++quad) {
    WASTE_UNROLL for (std::size_t position = 0; position < chunk_positions; ++position) {
      weights[quad][position] = split_weights(tile, quad, position);
    }
  }
  std::size_t t = 0;
  for (; t + 2 <= inputs.packed.size(); t += 2) multiply_tokens<2>(weights, inputs, t, totals);
  if (t < inputs.packed.size()) multiply_tokens<1>(weights, inputs, t, totals);
}

}  // namespace waste::kernels::neon
WASTE_TARGET_END
