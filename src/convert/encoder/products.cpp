#include "convert/encoder/products.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "kernels/isa.hpp"
#include "kernels/simd/portable/simd.hpp"
#include "support/sizes.hpp"
// After the Simd that it is used with.
#include "convert/encoder/product_strips.hpp"

namespace waste::encoder {
namespace {

constexpr std::size_t line_floats = 16;

}  // namespace

Floats::Floats(std::size_t row_count, std::size_t row_width)
    : kernels::Rows{nullptr, row_count, row_width, (divide_up(row_width, line_floats) | 1) * line_floats},
      memory_(count * stride + line_floats) {
  const std::size_t past_line = reinterpret_cast<std::uintptr_t>(memory_.data()) / sizeof(float) % line_floats;
  data = memory_.data() + line_floats - past_line;
}

void add_product(kernels::ConstRows a, kernels::ConstRows b, kernels::Rows c) {
#ifdef WASTE_ENCODER_X86
  static const kernels::Isa isa = kernels::supported_isas().back();
  if (isa == kernels::Isa::avx512) return add_product_avx512(a, b, c);
  if (isa == kernels::Isa::avx2) return add_product_avx2(a, b, c);
#endif
  add_product_by_strips<kernels::portable::Simd>(a, b, c);
}

void add_gram(float factor, kernels::ConstRows x, kernels::Rows square) {
  tbb::parallel_for(std::size_t{0}, x.width, tile_rows, [&](std::size_t first) {
    const Floats left(std::min(tile_rows, x.width - first), x.count);
    for (std::size_t k = 0; k < x.count; ++k) {
      for (std::size_t i = 0; i < left.count; ++i) left[i][k] = factor * x[k][first + i];
    }
    const std::size_t rest = x.width - first;
    add_product(left, x.columns(first, rest), square.rows(first, left.count).columns(first, rest));
  });
}

void move_to_lower(kernels::Rows square) {
  tbb::parallel_for(std::size_t{0}, square.count, line_floats, [&](std::size_t first) {
    for (std::size_t col = first; col < square.width; ++col) {
      const std::size_t end = std::min(first + line_floats, col);
      for (std::size_t row = first; row < end; ++row) square[col][row] = std::exchange(square[row][col], 0.0F);
    }
  });
}

}  // namespace waste::encoder
