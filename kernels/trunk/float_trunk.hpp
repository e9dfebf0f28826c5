#pragma once

#include "kernels/simd/dot_tiles.hpp"
#include "kernels/simd/gemm.hpp"
#include "kernels/trunk/dequantise.hpp"

namespace waste::kernels::generic {

/// Every format and group size in plain f32: a block of weights is dequantised, then multiplied by all the tokens.
/// Only the matvec of plain numbers widens them in registers instead.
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
    if (arithmetic == Arithmetic::matvec && !w.row.is_quantised()) {
      return NumberProducts<Simd>::matvec(w.numbers(), 0, x, y.columns(0, w.rows));
    }
    const std::size_t height = Tiles::block_rows(y.count);
    for (std::size_t r = 0; r < w.rows; r += height) {
      const TrunkMatrix rows = w.slice(r, std::min(height, w.rows - r));
      for (std::size_t c = 0; c < x.width; c += Tiles::block_cols) {
        const std::size_t cols = std::min(Tiles::block_cols, x.width - c);
        Tiles::multiply(read_block(rows, c, cols, scratch), x, c, y.columns(r, rows.rows));
      }
    }
  }

  void multiply_transposed(const TrunkMatrix& w, ConstRows x, Rows y, std::byte* scratch) const override {
    constexpr std::size_t width = 512;
    const std::size_t height = y.count <= 2 * Tiles::tile_tokens ? 16 : 128;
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
  using Tiles = DotTiles<Simd>;

  static ConstRows read_block(const TrunkMatrix& w, std::size_t first, std::size_t cols, std::byte* scratch) {
    if (w.row.format == TrunkFormat::f32 && reinterpret_cast<std::uintptr_t>(w.codes) % alignof(float) == 0) {
      return {reinterpret_cast<const float*>(w.codes) + first, w.rows, cols, w.row.cols};
    }
    const Rows block = Tiles::block_in(scratch, w.rows, cols);
    Dequantiser<Simd>::expand(w, first, block);
    return block;
  }
};

}  // namespace waste::kernels::generic
