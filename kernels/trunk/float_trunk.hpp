#pragma once

#include "kernels/simd/gemm.hpp"
#include "kernels/simd/memory.hpp"
#include "kernels/trunk/dequantise.hpp"

namespace waste::kernels::generic {

/// Every format and group size in plain f32, with one arithmetic for matvec and matmul: a block of weights is
/// dequantised, then multiplied by all the tokens.
template <class Simd>
class FloatTrunk : public TrunkKernels {
 public:
  std::size_t packed_bytes(const RowFormat& row, Arithmetic /*arithmetic*/) const override {
    return round_up(row.cols * sizeof(float), cache_line);
  }

  void pack(const RowFormat& row, Arithmetic /*arithmetic*/, std::span<const float> x,
            std::byte* packed) const override {
    std::memcpy(packed, x.data(), row.cols * sizeof(float));
  }

  void multiply(const TrunkMatrix& w, Arithmetic arithmetic, const std::byte* packed, Rows y,
                std::byte* scratch) const override {
    const std::size_t stride = FloatTrunk::packed_bytes(w.row, arithmetic) / sizeof(float);
    const ConstRows x{reinterpret_cast<const float*>(packed), y.count, w.row.cols, stride};
    // With few tokens a block is used at once, from the first-level cache; with many, each token should meet many rows.
    const std::size_t height = y.count <= 2 * tile_tokens ? tile_rows : block_rows;
    for (std::size_t r = 0; r < w.rows; r += height) {
      const TrunkMatrix rows = w.slice(r, std::min(height, w.rows - r));
      for (std::size_t c = 0; c < x.width; c += block_cols) {
        const std::size_t cols = std::min(block_cols, x.width - c);
        tiles<tile_tokens>(read_block(rows, c, cols, scratch), x.columns(c, cols), y.columns(r, rows.rows), c > 0, 0);
      }
    }
  }

  void multiply_transposed(const TrunkMatrix& w, ConstRows x, Rows y, std::byte* scratch) const override {
    constexpr std::size_t width = 512;
    const std::size_t height = y.count <= 2 * tile_tokens ? 16 : 128;
    for (std::size_t c = 0; c < w.row.cols; c += width) {
      const std::size_t cols = std::min(width, w.row.cols - c);
      for (std::size_t r = 0; r < w.rows; r += height) {
        const ConstRows block = read_block(w.slice(r, std::min(height, w.rows - r)), c, cols, scratch);
        Gemm<Simd>::multiply({x.data + r, x.stride, 1}, block, y.columns(c, cols), r > 0);
      }
    }
  }

  void dequantise(const TrunkMatrix& w, Rows out) const override {
    Dequantiser<Simd>::expand(w, 0, {out.data, w.rows, w.row.cols, out.stride});
  }

 private:
  using Vec = typename Simd::Vec;
  static constexpr std::size_t tile_rows = 4;
  static constexpr std::size_t tile_tokens = Simd::registers / 8;
  static constexpr std::size_t block_rows = 32;
  static constexpr std::size_t block_cols = 1536;

  static ConstRows read_block(const TrunkMatrix& w, std::size_t first, std::size_t cols, std::byte* scratch) {
    if (w.row.format == TrunkFormat::f32 && reinterpret_cast<std::uintptr_t>(w.codes) % alignof(float) == 0) {
      return {reinterpret_cast<const float*>(w.codes) + first, w.rows, cols, w.row.cols};
    }
    // An odd number of cache lines a row spreads the rows over the cache's sets.
    const std::size_t stride = (round_up(cols * sizeof(float), cache_line) | cache_line) / sizeof(float);
    const Rows block{reinterpret_cast<float*>(scratch), w.rows, cols, stride};
    Dequantiser<Simd>::expand(w, first, block);
    return block;
  }

  template <std::size_t tokens>
  static void tiles(ConstRows w, ConstRows x, Rows y, bool accumulate, std::size_t t) {
    for (; t + tokens <= x.count; t += tokens) {
      std::size_t r = 0;
      for (; r + tile_rows <= w.count; r += tile_rows) {
        tile<tile_rows, tokens>(w.rows(r, tile_rows), x.rows(t, tokens), &y[t][r], y.stride, accumulate);
      }
      for (; r < w.count; ++r) tile<1, tokens>(w.rows(r, 1), x.rows(t, tokens), &y[t][r], y.stride, accumulate);
    }
    if constexpr (tokens > 1) tiles<tokens / 2>(w, x, y, accumulate, t);
  }

  template <std::size_t rows, std::size_t tokens>
  static void tile(ConstRows w, ConstRows x, float* y, std::size_t y_stride, bool accumulate) {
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
  WASTE_INLINE static void add_products(ConstRows w, ConstRows x, std::size_t c, Vec (&sums)[tokens][rows]) {
    WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
      const Vec weights = load_part<Simd, whole>(&w[r][c], w.width - c);
      WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
        sums[t][r] = Simd::fma(weights, load_part<Simd, whole>(&x[t][c], w.width - c), sums[t][r]);
      }
    }
  }
};

}  // namespace waste::kernels::generic
