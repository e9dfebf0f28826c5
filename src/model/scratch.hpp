#pragma once

#include <array>
#include <cstddef>

#include "kernels/rows.hpp"
#include "support/sizes.hpp"

namespace waste::model {

using kernels::ConstRows;
using kernels::Rows;

/// The widths of a part's buffers. Planning sums the same list that Scratch::take() hands out.
template <std::size_t N>
struct Buffers {
  std::array<std::size_t, N> widths{};

  /// Whole cache lines, and one more so that rows whose width is a power of two do not share cache sets.
  static std::size_t stride(std::size_t width) { return width == 0 ? 0 : round_up(width, 16) + 16; }

  std::size_t floats_per_row() const {
    std::size_t floats = 0;
    for (const std::size_t width : widths) floats += stride(width);
    return floats;
  }
};

/// Free working memory. Passed by value, so what a part takes is free again when it returns.
class Scratch {
 public:
  Scratch(float* free, std::size_t rows) : free_(free), rows_(rows) {}

  template <std::size_t N>
  std::array<Rows, N> take(const Buffers<N>& buffers) {
    std::array<Rows, N> taken;
    for (std::size_t i = 0; i < N; ++i) {
      taken[i] = {free_, rows_, buffers.widths[i], Buffers<N>::stride(buffers.widths[i])};
      free_ += rows_ * taken[i].stride;
    }
    return taken;
  }

  /// What is left beyond the floats that another part takes.
  Scratch after(std::size_t floats_per_row) const { return {free_ + rows_ * floats_per_row, rows_}; }

 private:
  float* free_;
  std::size_t rows_;
};

}  // namespace waste::model
