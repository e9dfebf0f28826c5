#pragma once

#include <cstddef>
#include <span>
#include <type_traits>

namespace waste::kernels {

/// A view of `count` rows of `width` values whose starts are `stride` values apart. No alignment is assumed.
template <class T>
struct RowsOf {
  T* data = nullptr;
  std::size_t count = 0;
  std::size_t width = 0;
  std::size_t stride = 0;

  static RowsOf of(std::span<T> row) { return {row.data(), 1, row.size(), row.size()}; }

  std::span<T> operator[](std::size_t row) const { return {data + row * stride, width}; }
  RowsOf rows(std::size_t first, std::size_t n) const { return {data + first * stride, n, width, stride}; }
  RowsOf columns(std::size_t first, std::size_t n) const { return {data + first, count, n, stride}; }

  operator RowsOf<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {data, count, width, stride};
  }
};

using Rows = RowsOf<float>;
using ConstRows = RowsOf<const float>;

/// How a product is computed. The two round differently; within one, a token's result never depends on the other
/// tokens, on how the matrix's rows are divided between calls, or on alignment.
enum class Arithmetic {
  matvec,  ///< for generation: bound by memory, one pass over the weights for a few tokens
  matmul,  ///< for prefill: bound by compute, weights decoded once into tiles for many tokens
};

}  // namespace waste::kernels
