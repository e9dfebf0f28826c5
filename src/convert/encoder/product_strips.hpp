#pragma once
// add_product() on one instruction set. Included as kernels/simd/target.hpp describes.

#include "kernels/simd/gemm.hpp"

namespace waste::encoder {

template <class Simd>
void add_product_by_strips(kernels::ConstRows a, kernels::ConstRows b, kernels::Rows c) {
  using Gemm = kernels::generic::Gemm<Simd>;
  constexpr std::size_t width = Gemm::tile_width;
  // A strip of b has each row on another page. Its copy stays in the first-level cache, and in the TLB.
  constexpr std::size_t most_depth = 16384 / sizeof(float) / width;
  constexpr std::size_t least_copied_depth = 16;
  if (b.count < least_copied_depth) return Gemm::multiply({a.data, a.stride, 1}, b, c, true);
  alignas(64) float strip[most_depth * width];
  for (std::size_t first = 0; first < b.count; first += most_depth) {
    const kernels::ConstRows band = b.rows(first, std::min(most_depth, b.count - first));
    const typename Gemm::Left left{a.data + first, a.stride, 1};
    std::size_t col = 0;
    for (; col + width <= b.width; col += width) {
      for (std::size_t k = 0; k < band.count; ++k) {
        std::memcpy(strip + k * width, &band[k][col], width * sizeof(float));
        kernels::prefetch(&band[k][col] + width, width * sizeof(float));
      }
      Gemm::multiply(left, {strip, band.count, width, width}, c.columns(col, width), true);
    }
    if (col < b.width) Gemm::multiply(left, band.columns(col, b.width - col), c.columns(col, b.width - col), true);
  }
}

}  // namespace waste::encoder
