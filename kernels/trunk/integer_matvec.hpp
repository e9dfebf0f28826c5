#pragma once

#include "kernels/simd/memory.hpp"
#include "kernels/trunk/integer_layout.hpp"

namespace waste::kernels::generic {

/// One pass over the weights as they are stored, with the lanes along a row. Each vector of codes is unpacked once
/// for up to four tokens; more tokens find the rows in the cache. `LoneDot` serves a pass of one token, and must
/// give Dot's sums from Dot's layout.
template <class Dot, int bits, class LoneDot = Dot>
class IntegerMatvec {
 public:
  using Layout = IntegerLayout<Dot, bits>;

  static void pack(std::span<const float> x, std::byte* packed) {
    const std::size_t groups = (x.size() + integer_group - 1) / integer_group;
    auto* factors = reinterpret_cast<Factors*>(packed + groups * packed_group_bytes);
    factors[(groups - 1) / lanes] = {};
    for (std::size_t g = 0; g < groups; ++g) {
      const GroupFactors group = Layout::pack(x, g, packed);
      factors[g / lanes].scales[g % lanes] = group.scale;
      factors[g / lanes].biases[g % lanes] = static_cast<float>(group.bias);
    }
  }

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
      widen_halves<Simd>(w.scales + r * scale_bytes, block.rows * groups, buffers.weight_scales);
      for (std::size_t pass = 0, t = 0; pass < passes; ++pass) {
        const std::size_t tokens = (y.count + pass) / passes;
        block.packed = packed + t * block.token_bytes;
        for (std::size_t i = 0; i < tokens; ++i) start_token(block, i, buffers);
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

  /// The GroupFactors of a vector of groups; zero beyond the last group.
  struct Factors {
    float scales[lanes];
    float biases[lanes];
  };

  struct Buffers {
    Vec totals[tile_tokens][lanes];
    float weight_scales[lanes * max_integer_groups];                 ///< [row][group]
    float product_scales[lanes * max_integer_groups * tile_tokens];  ///< [row][token][group, in whole vectors]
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

  /// Does for a vector of groups at once what would take each group two instructions: multiplies the two scales, and
  /// starts the token's totals with what cancels the codes' bias.
  static void start_token(const Block& source, std::size_t token, Buffers& buffers) {
    const Block block = source;
    const auto* factors =
        reinterpret_cast<const Factors*>(block.packed + token * block.token_bytes + block.groups * packed_group_bytes);
    const std::size_t last = (block.groups - 1) / lanes;
    const auto in_row = Simd::load(lane_numbers.data()) < Simd::splat(static_cast<float>(block.groups - last * lanes));
    for (std::size_t r = 0; r < block.rows; ++r) {
      const float* weight_scales = buffers.weight_scales + r * block.groups;
      float* products = buffers.product_scales + (r * tile_tokens + token) * (last + 1) * lanes;
      Vec total = Simd::zero();
      const auto add = [&](std::size_t v, Vec scales) __attribute__((always_inline)) {
        const Vec product = scales * Simd::load(factors[v].scales);
        Simd::store(products + v * lanes, product);
        if constexpr (Layout::code_bias != 0) total = Simd::fma(product, Simd::load(factors[v].biases), total);
      };
      for (std::size_t v = 0; v < last; ++v) add(v, Simd::load(weight_scales + v * lanes));
      add(last, in_row ? Simd::load(weight_scales + last * lanes) : Simd::zero());
      buffers.totals[token][r] = total;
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
    const float* scales = buffers.product_scales;
    const std::size_t scale_stride = round_up(block.groups, lanes);
    for (std::size_t first = 0; first < block.rows; first += rows) {
      // An odd last row stands in for its missing partner, whose result is not used.
      const std::size_t next_row = first + rows <= block.rows ? block.row_bytes : 0;
      prefetch(block.scales_ahead + 2 * first * block.groups, 2 * rows * block.groups);
      Vec totals[rows][tokens];
      WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
        WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) totals[r][t] = buffers.totals[t][first + r];
      }
      for (std::size_t g = first_group; g < end_group; ++g, ahead += rows * Layout::code_bytes) {
        prefetch_stream<rows * Layout::code_bytes>(ahead);
        add_group(block, codes + g * Layout::code_bytes, next_row, scales + g, scale_stride, g, totals);
      }
      WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
        WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) buffers.totals[t][first + r] = totals[r][t];
      }
      codes += rows * block.row_bytes;
      scales += rows * tile_tokens * scale_stride;
    }
  }

  template <std::size_t rows, std::size_t tokens>
  WASTE_INLINE static void add_group(const Block& block, const std::byte* codes, std::size_t next_row,
                                     const float* scales, std::size_t scale_stride, std::size_t g,
                                     Vec (&totals)[rows][tokens]) {
    using PassDot = std::conditional_t<tokens == 1, LoneDot, Dot>;
    typename PassDot::Sum sums[rows][tokens] = {};
    WASTE_UNROLL for (std::size_t part = 0; part < Layout::parts; ++part) {
      Ints vectors[rows];
      WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
        vectors[r] = Dot::in_register(Dot::template load_codes<bits>(codes + r * next_row, part));
      }
      add_part<PassDot>(vectors, block.packed + g * packed_group_bytes, block.token_bytes, part, sums);
    }
    WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
      WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
        const Vec scale = Simd::splat(scales[(r * tile_tokens + t) * scale_stride]);
        totals[r][t] = Simd::fma(PassDot::to_float(sums[r][t]), scale, totals[r][t]);
      }
    }
  }

  template <class PassDot, std::size_t rows, std::size_t tokens>
  WASTE_INLINE static void add_part(const Ints (&codes)[rows], const std::byte* x, std::size_t token_bytes,
                                    std::size_t part, typename PassDot::Sum (&sums)[rows][tokens]) {
    WASTE_UNROLL for (std::size_t p = 0; p < Layout::planes; ++p) {
      WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
        auto operand = Dot::load_operand(x + t * token_bytes + 4 * Layout::lane_index(p, part));
        if constexpr (rows > 1) operand = Dot::in_register(operand);
        WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
          sums[r][t] = PassDot::add_products(sums[r][t], PassDot::template plane<bits>(codes[r], p), operand);
        }
      }
    }
  }
};

}  // namespace waste::kernels::generic
