#pragma once

#include "kernels/simd/memory.hpp"
#include "kernels/trunk/integer_layout.hpp"

namespace waste::kernels::generic {

/// y = Σ_r x[r] · w[r] for one token, from rows of whole groups of Q4G or Q8G. It widens the weights in registers, and
/// gives the bits of FloatTrunk::multiply_transposed(), whose weights pass through memory.
template <class Simd, int bits>
class IntegerTransposed {
 public:
  static void multiply(const TrunkMatrix& w, const float* x, float* y, std::byte* scratch) {
    const std::size_t groups = w.row.groups();
    auto& buffers = *reinterpret_cast<Buffers*>(scratch);
    // y holds the sums as [vector of codes][field][lane] until the end.
    std::fill_n(y, w.row.cols, 0.0F);
    for (std::size_t first = 0; first < w.rows; first += block_rows) {
      const TrunkMatrix block = w.slice(first, std::min(block_rows, w.rows - first));
      widen_halves<Simd>(block.scales, block.rows * groups, buffers.scales);
      for (std::size_t col = 0; col < w.row.cols; col += strip_cols) {
        add_strip(block, col, buffers.scales + col / integer_group, x + first, y + col);
      }
    }
    for (float* strip = y; strip < y + w.row.cols; strip += strip_cols) {
      float sums[fields][lanes];
      std::memcpy(sums, strip, sizeof sums);
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        WASTE_UNROLL for (std::size_t field = 0; field < fields; ++field) strip[lane * fields + field] =
            sums[field][lane];
      }
    }
  }

 private:
  using Vec = typename Simd::Vec;
  using Lanes = decltype(Vec{} < Vec{});
  static constexpr std::size_t lanes = Simd::lanes;
  static constexpr std::size_t fields = 32 / bits;
  /// The columns in one vector of codes.
  static constexpr std::size_t strip_cols = fields * lanes;
  static constexpr std::size_t block_rows = 16;

  struct Buffers {
    float scales[block_rows * max_integer_groups];  ///< [row][group]
  };
  static_assert(sizeof(Buffers) <= TrunkKernels::scratch_bytes);

  /// A field, moved to the top of the mantissa of 2^bits, makes the float 2^bits + code. Adding this leaves its level.
  static constexpr float field_offset = -1.5F * (1 << bits);

  WASTE_INLINE static Vec field_as_float(Lanes codes, std::size_t field) {
    constexpr int top = 23 - bits;
    const int at = static_cast<int>(field) * bits;
    const Lanes moved = (at < top ? codes << (top - at) : codes >> (at - top)) & (((1 << bits) - 1) << top);
    // Q8G's codes are signed, and Q4G's are biased.
    return reinterpret_cast<Vec>(moved ^ ((127 + bits) << 23 | (bits == 8 ? 1 << 22 : 0)));
  }

  static void add_strip(const TrunkMatrix& block, std::size_t col, const float* scales, const float* x, float* y) {
    const std::size_t row_bytes = block.row.code_bytes();
    const std::size_t groups = block.row.groups();
    const std::byte* codes = block.codes + col * bits / 8;
    const std::byte* ahead = block.codes + stream_ahead_bytes + col * bits / 8 * block.rows;
    Vec sums[fields];
    WASTE_UNROLL for (std::size_t field = 0; field < fields; ++field) sums[field] = Simd::load(y + field * lanes);
    for (std::size_t r = 0; r < block.rows; ++r) {
      prefetch(ahead + r * sizeof(Lanes), 1);
      Lanes vector;
      std::memcpy(&vector, codes + r * row_bytes, sizeof vector);
      const Vec scale = Simd::splat(scales[r * groups]);
      const Vec offset = scale * field_offset;
      const Vec input = Simd::splat(x[r]);
      WASTE_UNROLL for (std::size_t field = 0; field < fields; ++field) {
        sums[field] = Simd::fma(input, Simd::fma(field_as_float(vector, field), scale, offset), sums[field]);
      }
    }
    WASTE_UNROLL for (std::size_t field = 0; field < fields; ++field) Simd::store(y + field * lanes, sums[field]);
  }
};

}  // namespace waste::kernels::generic
