#pragma once

#include "kernels/simd/memory.hpp"

namespace waste::kernels::generic {

/// c[i][j] = Σ_k a(i, k) · b[k][j] in f32, for k < b.count. Each element is one chain of multiply-adds in the order
/// of k, so it depends neither on its neighbours nor on how k is divided between accumulating calls.
/// Blocked for registers only: the caller keeps the operands small enough for the caches.
template <class Simd>
class Gemm {
 public:
  /// a(i, k) = data[i · row_stride + k · step]
  struct Left {
    const float* data;
    std::size_t row_stride;
    std::size_t step;

    Left from_row(std::size_t row) const { return {data + row * row_stride, row_stride, step}; }
    Left from_step(std::size_t k) const { return {data + k * step, row_stride, step}; }
  };

  static constexpr std::size_t tile_vectors = Simd::registers / 8;
  static constexpr std::size_t tile_width = tile_vectors * Simd::lanes;

  /// Rows of a register tile when c has this width.
  static constexpr std::size_t tile_height(std::size_t width) { return width >= tile_width ? 6 : 8; }

  /// With `accumulate`, adds to c.
  [[gnu::noinline]] static void multiply(Left a, ConstRows b, Rows c, bool accumulate) {
    strips<tile_vectors>(a, b, c, accumulate, 0);
  }

 private:
  using Vec = typename Simd::Vec;

  template <std::size_t vectors>
  static void strips(Left a, ConstRows b, Rows c, bool accumulate, std::size_t first) {
    constexpr std::size_t width = vectors * Simd::lanes;
    constexpr std::size_t height = tile_height(width);
    for (; first + width <= c.width; first += width) {
      tiles<height, vectors, true>(a, b.columns(first, width), c.columns(first, width), accumulate, 0);
    }
    if constexpr (vectors > 1) {
      strips<vectors / 2>(a, b, c, accumulate, first);
    } else if (const std::size_t rest = c.width - first) {
      tiles<1, 1, false>(a, b.columns(first, rest), c.columns(first, rest), accumulate, 0);
    }
  }

  template <std::size_t height, std::size_t vectors, bool whole>
  static void tiles(Left a, ConstRows b, Rows c, bool accumulate, std::size_t first) {
    for (; first + height <= c.count; first += height) {
      tile<height, vectors, whole>(a.from_row(first), b, c.rows(first, height), accumulate);
    }
    if constexpr (height > 1) tiles<std::bit_floor(height - 1), vectors, whole>(a, b, c, accumulate, first);
  }

  template <std::size_t height, std::size_t vectors, bool whole>
  [[gnu::noinline]] static void tile(const Left& a, const ConstRows& b, const Rows& target, bool accumulate) {
    const Rows c = target;
    Vec sums[height][vectors];
    WASTE_UNROLL for (std::size_t i = 0; i < height; ++i) {
      WASTE_UNROLL for (std::size_t j = 0; j < vectors; ++j) {
        sums[i][j] = accumulate ? load_part<Simd, whole>(&c[i][j * Simd::lanes], c.width) : Simd::zero();
      }
    }
    for (std::size_t k = 0; k < b.count; ++k) {
      Vec right[vectors];
      WASTE_UNROLL for (std::size_t j = 0; j < vectors; ++j) {
        right[j] = load_part<Simd, whole>(&b[k][j * Simd::lanes], c.width);
      }
      WASTE_UNROLL for (std::size_t i = 0; i < height; ++i) {
        const Vec left = Simd::splat(a.data[i * a.row_stride + k * a.step]);
        WASTE_UNROLL for (std::size_t j = 0; j < vectors; ++j) sums[i][j] = Simd::fma(left, right[j], sums[i][j]);
      }
    }
    WASTE_UNROLL for (std::size_t i = 0; i < height; ++i) {
      WASTE_UNROLL for (std::size_t j = 0; j < vectors; ++j) {
        store_part<Simd, whole>(&c[i][j * Simd::lanes], sums[i][j], c.width);
      }
    }
  }
};

}  // namespace waste::kernels::generic
