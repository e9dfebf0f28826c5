#pragma once

#include "kernels/experts/tuned_codec.hpp"
#include "kernels/simd/neon/ints.hpp"
// After the vector wrapper.
#include "kernels/experts/expert_tables.hpp"

namespace waste::kernels::neon {

/// TBL looks in 32 bytes as fast as in 16, and UADALP adds neighbouring bytes to a 16-bit sum. So the two stages of a
/// code are looked up side by side, and summed in one instruction. A table is loaded once for all the rows of a block.
class NibbleMatvec final : public generic::TableMatvec<Ints> {
 public:
  explicit NibbleMatvec(const ExpertFormat& format) : TableMatvec(format) {}

 private:
  static constexpr std::size_t vectors = block_rows / Ints::bytes;

  WASTE_INLINE static void add(RowSums& sums, uint8x16x2_t table, uint8x16_t even, uint8x16_t odd) {
    sums.even = vpadalq_u8(sums.even, vqtbl2q_u8(table, even));
    sums.odd = vpadalq_u8(sums.odd, vqtbl2q_u8(table, odd));
  }

  void add_piece(const Piece& piece) const override {
    const std::size_t plane_bytes = plane_bytes_;
    const auto* codes = reinterpret_cast<const std::uint8_t*>(piece.codes);
    const auto* table = reinterpret_cast<const std::uint8_t*>(piece.table);
    const std::byte* ahead = piece.ahead;
    RowSums low[vectors] = {};
    RowSums high[vectors] = {};
    // 16 + the second stage's index. SRI replaces only the low nibble.
    uint8x16_t second = vdupq_n_u8(16);
    for (std::size_t position = 0; position < piece.positions; ++position, table += plane_bytes) {
      for (const auto* end = table + plane_bytes; table != end; table += 32, codes += block_rows, ahead += block_rows) {
        prefetch(ahead, 1);
        const uint8x16x2_t low_bytes = vld1q_u8_x2(table);
        const uint8x16x2_t high_bytes = vld1q_u8_x2(table + plane_bytes);
        WASTE_UNROLL for (std::size_t v = 0; v < vectors; ++v) {
          const uint8x16_t both = vld1q_u8(codes + v * Ints::bytes);
          const uint8x16_t first = vandq_u8(both, vdupq_n_u8(15));
          second = vsriq_n_u8(second, both, 4);
          const uint8x16_t even = vtrn1q_u8(first, second);
          const uint8x16_t odd = vtrn2q_u8(first, second);
          add(low[v], low_bytes, even, odd);
          add(high[v], high_bytes, even, odd);
        }
      }
    }
    WASTE_UNROLL for (std::size_t v = 0; v < vectors; ++v) {
      add_sums(low[v], high[v], piece, piece.totals + v * Ints::bytes);
    }
  }
};

}  // namespace waste::kernels::neon
