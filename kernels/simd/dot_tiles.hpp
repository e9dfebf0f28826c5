#pragma once

#include "kernels/simd/memory.hpp"

namespace waste::kernels::generic {

/// Dot products of a block of f32 weights with many tokens, a register tile at a time. The caller decodes the blocks.
/// A product depends on neither the other rows nor the other tokens.
template <class Simd>
class DotTiles {
 public:
  static constexpr std::size_t tile_tokens = Simd::registers == 16 ? 3 : 6;
  static constexpr std::size_t block_cols = 1536;

  /// With few tokens a block is used at once, from the first-level cache; with many, each token should meet many rows.
  static constexpr std::size_t block_rows(std::size_t tokens) { return tokens <= 2 * tile_tokens ? tile_rows : 32; }

  /// Room for a decoded block. An odd number of cache lines a row spreads the rows over the cache's sets.
  static Rows block_in(std::byte* scratch, std::size_t rows, std::size_t cols) {
    const std::size_t stride = (round_up(cols * sizeof(float), cache_line) | cache_line) / sizeof(float);
    return {reinterpret_cast<float*>(scratch), rows, cols, stride};
  }

  /// y[t][r] = w[r] · x[t] from `first_col` on, added to y unless that is 0. x[t].data() is token t's input.
  template <class Inputs>
  static void multiply(ConstRows w, const Inputs& x, std::size_t first_col, Rows y) {
    tiles<tile_tokens>(w, x, first_col, y, 0);
  }

 private:
  using Vec = typename Simd::Vec;
  static constexpr std::size_t tile_rows = 4;

  template <std::size_t tokens, class Inputs>
  static void tiles(ConstRows w, const Inputs& x, std::size_t first_col, Rows y, std::size_t t) {
    for (; t + tokens <= y.count; t += tokens) {
      std::array<const float*, tokens> inputs{};
      for (std::size_t i = 0; i < tokens; ++i) inputs[i] = x[t + i].data() + first_col;
      std::size_t r = 0;
      for (; r + tile_rows <= w.count; r += tile_rows) {
        tile<tile_rows, tokens>(w.rows(r, tile_rows), inputs, &y[t][r], y.stride, first_col > 0);
      }
      for (; r < w.count; ++r) tile<1, tokens>(w.rows(r, 1), inputs, &y[t][r], y.stride, first_col > 0);
    }
    if constexpr (tokens > 1) tiles<std::bit_floor(tokens - 1)>(w, x, first_col, y, t);
  }

  template <std::size_t rows, std::size_t tokens>
  static void tile(ConstRows w, std::array<const float*, tokens> x, float* y, std::size_t y_stride, bool accumulate) {
    Vec sums[tokens][rows] = {};
    std::size_t c = 0;
    for (; c + Simd::lanes <= w.width; c += Simd::lanes) add_products<true>(w, x, c, sums);
    if (c < w.width) add_products<false>(w, x, c, sums);
    WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
      WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
        y[t * y_stride + r] = Simd::sum(sums[t][r]) + (accumulate ? y[t * y_stride + r] : 0);
      }
    }
  }

  template <bool whole, std::size_t rows, std::size_t tokens>
  WASTE_INLINE static void add_products(ConstRows w, const std::array<const float*, tokens>& x, std::size_t c,
                                        Vec (&sums)[tokens][rows]) {
    Vec inputs[tokens];
    WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) inputs[t] = load_part<Simd, whole>(x[t] + c, w.width - c);
    WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
      const Vec weights = Simd::in_register(load_part<Simd, whole>(&w[r][c], w.width - c));
      WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) { sums[t][r] = Simd::fma(weights, inputs[t], sums[t][r]); }
    }
  }
};

}  // namespace waste::kernels::generic
