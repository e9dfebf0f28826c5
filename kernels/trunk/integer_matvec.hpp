#pragma once

#include "kernels/simd/memory.hpp"
#include "kernels/trunk/integer_layout.hpp"

namespace waste::kernels::generic {

/// One pass over the weights as they are stored, with the lanes along a row. Each vector of codes is unpacked once
/// for up to four tokens; more tokens find the rows in the cache.
template <class Dot, int bits>
class IntegerMatvec {
 public:
  using Layout = IntegerLayout<Dot, bits>;

  static void pack(std::span<const float> x, std::byte* packed) { Layout::pack(x, packed); }

  static void multiply(const TrunkMatrix& w, const std::byte* packed, Rows y, std::byte* scratch) {
    const std::size_t groups = w.row.groups();
    auto& buffers = *reinterpret_cast<Buffers*>(scratch);
    Block block{.row_bytes = w.row.code_bytes(), .groups = groups, .token_bytes = Layout::packed_bytes(groups)};
    const std::size_t scale_bytes = w.row.scale_bytes();
    const std::size_t passes = (y.count + tile_tokens - 1) / tile_tokens;
    for (std::size_t r = 0; r < w.rows; r += lanes) {
      block.codes = w.codes + r * block.row_bytes;
      block.rows = std::min(lanes, w.rows - r);
      block.scales_ahead = w.scales + (r + lanes) * scale_bytes + 4 * cache_line;
      widen_halves<Simd>(w.scales + r * scale_bytes, block.rows * groups, buffers.scales);
      for (std::size_t pass = 0, t = 0; pass < passes; ++pass) {
        const std::size_t tokens = (y.count + pass) / passes;
        block.packed = packed + t * block.token_bytes;
        multiply_block<tile_tokens>(block, tokens, buffers);
        for (std::size_t i = 0; i < tokens; ++i, ++t) store_sums(buffers.totals[i], y[t].subspan(r, block.rows));
      }
    }
  }

 private:
  using Simd = typename Dot::Simd;
  using Vec = typename Simd::Vec;
  using Ints = typename Dot::Ints;
  static constexpr std::size_t lanes = Simd::lanes;
  static constexpr std::size_t tile_tokens = 4;

  struct Buffers {
    Vec totals[tile_tokens][lanes];
    float scales[lanes * max_integer_groups];
  };
  static_assert(sizeof(Buffers) <= TrunkKernels::scratch_bytes);

  /// Up to `lanes` rows, and the tokens to multiply them by.
  struct Block {
    const std::byte* codes;
    std::size_t row_bytes;
    std::size_t rows;
    std::size_t groups;
    const std::byte* packed;
    std::size_t token_bytes;
    const std::byte* scales_ahead = nullptr;  ///< those to prefetch
  };

  /// y[i] = the sum of the lanes of totals[i]; a third of the work of summing each vector alone.
  WASTE_INLINE static void store_sums(const Vec (&totals)[lanes], std::span<float> y) {
    const Vec sums = interleaved_sums<1>(totals);
    y.size() == lanes ? Simd::store(y.data(), sums) : Simd::store_first(y.data(), sums, y.size());
  }

  template <std::size_t step>
  WASTE_INLINE static Vec interleaved_sums(const Vec* totals) {
    if constexpr (step == lanes) {
      return *totals;
    } else {
      Ints low, high;
      Dot::zip(reinterpret_cast<Ints>(interleaved_sums<2 * step>(totals)),
               reinterpret_cast<Ints>(interleaved_sums<2 * step>(totals + step)), low, high);
      return reinterpret_cast<Vec>(low) + reinterpret_cast<Vec>(high);
    }
  }

  template <std::size_t tokens>
  WASTE_INLINE static void multiply_block(const Block& block, std::size_t count, Buffers& buffers) {
    if constexpr (tokens > 1) {
      if (count < tokens) return multiply_block<tokens - 1>(block, count, buffers);
    }
    // With 16 registers a second row would spill the sums. With more, two rows share the loads of activations.
    constexpr std::size_t rows = Simd::registers > 16 ? 2 : 1;
    // The block goes through a part of the columns at a time, whose activations stay in the first-level cache.
    constexpr std::size_t most_groups = tokens == 1 ? max_integer_groups : 20480 / packed_group_bytes / tokens;
    const std::size_t parts = (block.groups + most_groups - 1) / most_groups;
    // The rows are read out of order but prefetched in the order of their addresses, which RAM serves fastest.
    const std::byte* ahead = block.codes + ((parts > 1 ? lanes : rows) - 1) * block.row_bytes + stream_ahead_bytes;
    for (std::size_t part = 0, first = 0; part < parts; ++part) {
      const std::size_t end = parts == 1 ? block.groups : (part + 1) * block.groups / parts;
      multiply_rows<rows, tokens>(block, first, end, ahead + first * block.rows * Layout::code_bytes, buffers);
      first = end;
    }
  }

  template <std::size_t rows, std::size_t tokens>
  [[gnu::noinline]] static void multiply_rows(const Block& source, std::size_t first_group, std::size_t end_group,
                                              const std::byte* ahead, Buffers& buffers) {
    const Block block = source;
    const std::byte* codes = block.codes;
    const float* scales = buffers.scales;
    for (std::size_t first = 0; first < block.rows; first += rows) {
      // An odd last row stands in for its missing partner, whose result is not used.
      const std::size_t next_row = first + rows <= block.rows ? block.row_bytes : 0;
      prefetch(block.scales_ahead + 2 * first * block.groups, 2 * rows * block.groups);
      Vec totals[rows][tokens];
      WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
        WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) totals[r][t] =
            first_group == 0 ? Simd::zero() : buffers.totals[t][first + r];
      }
      for (std::size_t g = first_group; g < end_group; ++g, ahead += rows * Layout::code_bytes) {
        prefetch_stream<rows * Layout::code_bytes>(ahead);
        add_group(block, codes + g * Layout::code_bytes, next_row, scales + g, g, totals);
      }
      WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
        WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) buffers.totals[t][first + r] = totals[r][t];
      }
      codes += rows * block.row_bytes;
      scales += rows * block.groups;
    }
  }

  template <std::size_t rows, std::size_t tokens>
  WASTE_INLINE static void add_group(const Block& block, const std::byte* codes, std::size_t next_row,
                                     const float* scales, std::size_t g, Vec (&totals)[rows][tokens]) {
    const GroupFactors* factors[tokens];
    typename Dot::Sum sums[rows][tokens];
    WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
      factors[t] = Layout::factors(block.packed + t * block.token_bytes, block.groups) + g;
      WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
        sums[r][t] = Dot::sum_in_first_lane(bits == 8 ? 0 : factors[t]->bias);
      }
    }
    WASTE_UNROLL for (std::size_t part = 0; part < Layout::parts; ++part) {
      Ints vectors[rows];
      WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
        vectors[r] = Dot::in_register(Dot::template load_codes<bits>(codes + r * next_row, part));
      }
      add_part(vectors, block.packed + g * packed_group_bytes, block.token_bytes, part, sums);
    }
    WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
      WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
        const Vec product = Dot::to_float(sums[r][t]) * factors[t]->scale;
        totals[r][t] = Simd::fma(product, Simd::splat(scales[r * block.groups]), totals[r][t]);
      }
    }
  }

  template <std::size_t rows, std::size_t tokens>
  WASTE_INLINE static void add_part(const Ints (&codes)[rows], const std::byte* x, std::size_t token_bytes,
                                    std::size_t part, typename Dot::Sum (&sums)[rows][tokens]) {
    WASTE_UNROLL for (std::size_t p = 0; p < Layout::planes; ++p) {
      WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
        auto operand = Dot::load_operand(x + t * token_bytes + 4 * Layout::lane_index(p, part));
        if constexpr (rows > 1) operand = Dot::in_register(operand);
        WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
          sums[r][t] = Dot::add_products(sums[r][t], Dot::template plane<bits>(codes[r], p), operand);
        }
      }
    }
  }
};

}  // namespace waste::kernels::generic
