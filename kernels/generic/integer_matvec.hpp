#pragma once

#include "kernels/generic/integer_layout.hpp"
#include "kernels/generic/memory.hpp"

namespace waste::kernels::generic {

/// One pass over the weights as they are stored, with the lanes along a row. Each vector of codes is unpacked once
/// for up to four tokens; more tokens find the rows in the cache.
template <class Dot, int bits>
class IntegerMatvec {
 public:
  static void multiply(const TrunkMatrix& w, const std::byte* packed, Rows y, std::byte* scratch) {
    const std::size_t groups = w.row.groups();
    const std::size_t height = round_up(std::max<std::size_t>(1, block_groups / groups), tile_rows);
    auto* scales = reinterpret_cast<float*>(scratch);
    Block block{w.codes, w.row.code_bytes(), scales, groups, packed, Layout::packed_bytes(groups), y};
    for (std::size_t r = 0; r < w.rows; r += height) {
      const std::size_t rows = std::min(height, w.rows - r);
      const std::byte* halves = w.scales + 2 * r * groups;
      prefetch(halves + 2 * 2 * height * groups, 2 * height * groups);
      widen_halves<Simd>(halves, rows * groups, scales);
      block.codes = w.codes + r * block.row_bytes;
      for (std::size_t t = 0; t < y.count; t += tile_tokens) {
        block.packed = packed + t * block.token_bytes;
        block.y = y.rows(t, std::min(tile_tokens, y.count - t)).columns(r, rows);
        multiply_block<tile_tokens>(block);
      }
    }
  }

 private:
  using Simd = typename Dot::Simd;
  using Vec = typename Simd::Vec;
  using Layout = IntegerLayout<Dot, bits>;
  static constexpr std::size_t tile_rows = 2;
  static constexpr std::size_t tile_tokens = 4;
  static constexpr std::size_t block_groups = 128;

  struct Block {
    const std::byte* codes;
    std::size_t row_bytes;
    const float* scales;
    std::size_t groups;
    const std::byte* packed;
    std::size_t token_bytes;
    Rows y;
  };

  template <std::size_t tokens>
  static void multiply_block(const Block& block) {
    if constexpr (tokens > 1) {
      if (block.y.count < tokens) return multiply_block<tokens - 1>(block);
    }
    multiply_rows<(4 * tokens < Simd::registers ? tile_rows : 1), tokens>(block);
  }

  template <std::size_t rows, std::size_t tokens>
  [[gnu::noinline]] static void multiply_rows(const Block& source) {
    const Block block = source;
    for (std::size_t first = 0; first < block.y.width; first += rows) {
      // An odd last row is computed twice.
      std::size_t row[rows];
      WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) row[r] = std::min(first + r, block.y.width - 1);
      // The rows are read side by side but prefetched in the order of their addresses, which RAM serves fastest.
      const std::byte* ahead = block.codes + first * block.row_bytes + stream_ahead_bytes;
      Vec totals[rows][tokens] = {};
      for (std::size_t g = 0; g < block.groups; ++g) {
        prefetch(ahead + g * rows * Layout::code_bytes, rows * Layout::code_bytes);
        add_group(block, row, g, totals);
      }
      WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
        WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) block.y[t][row[r]] = Simd::sum(totals[r][t]);
      }
    }
  }

  template <std::size_t rows, std::size_t tokens>
  WASTE_INLINE static void add_group(const Block& block, const std::size_t (&row)[rows], std::size_t g,
                                     Vec (&totals)[rows][tokens]) {
    const GroupFactors* factors[tokens];
    typename Dot::Sum sums[rows][tokens];
    WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
      factors[t] = Layout::factors(block.packed + t * block.token_bytes, block.groups) + g;
      WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
        sums[r][t] = Dot::sum_in_first_lane(bits == 8 ? 0 : factors[t]->bias);
      }
    }
    WASTE_UNROLL for (std::size_t part = 0; part < Layout::parts; ++part) add_part(block, row, g, part, sums);
    WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
      const Vec scale = Simd::splat(block.scales[row[r] * block.groups + g]);
      WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
        totals[r][t] = Simd::fma(Dot::to_float(sums[r][t]), scale * factors[t]->scale, totals[r][t]);
      }
    }
  }

  template <std::size_t rows, std::size_t tokens>
  WASTE_INLINE static void add_part(const Block& block, const std::size_t (&row)[rows], std::size_t g, std::size_t part,
                                    typename Dot::Sum (&sums)[rows][tokens]) {
    typename Dot::Ints codes[rows];
    WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
      codes[r] = Dot::template load_codes<bits>(block.codes + row[r] * block.row_bytes + g * Layout::code_bytes, part);
    }
    WASTE_UNROLL for (std::size_t p = 0; p < Layout::planes; ++p) {
      const std::byte* x = block.packed + g * Layout::activation_bytes + 4 * Layout::lane_index(p, part);
      WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
        const auto operand = Dot::load_operand(x + t * block.token_bytes);
        WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
          sums[r][t] = Dot::add_products(sums[r][t], Dot::template plane<bits>(codes[r], p), operand);
        }
      }
    }
  }
};

}  // namespace waste::kernels::generic
