#pragma once
// Where the codes of an expert matrix are and what they mean, for the codecs. docs/formats.md has the definitions.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "kernels/experts/expert_format.hpp"
#include "kernels/simd/target.hpp"

namespace waste::kernels {

/// Rows whose cells of one position are stored together.
inline constexpr std::size_t block_rows = 64;
/// Entries of a codebook once it is padded so that any byte is an index.
inline constexpr std::size_t byte_entries = 256;
inline constexpr std::size_t nibble_entries = 16;

constexpr std::size_t whole_units(std::size_t count, std::size_t unit) { return (count + unit - 1) / unit; }

/// Bytes that hold the indices of one row at one position, a position being vec_dim columns.
inline std::size_t cell_bytes(const ExpertFormat& format) { return format.stages * format.index_bits / 8; }

/// The strides, in bytes, of a vq or nibble matrix.
struct CellLayout {
  std::size_t byte_stride = 1;  ///< between the bytes of a cell
  std::size_t row_stride = 0;   ///< within a block
  std::size_t position_stride = 0;
  std::size_t block_stride = 0;

  CellLayout(const ExpertFormat& format, std::size_t cols);
  std::size_t offset(std::size_t row, std::size_t position) const {
    return row / block_rows * block_stride + position * position_stride + row % block_rows * row_stride;
  }
};

/// The index of `stage` in a cell of four 6-bit indices.
inline std::size_t six_bit_index(const std::byte* cell, std::size_t stage) {
  const std::size_t low_bit = 6 * stage;
  const auto pair =
      std::to_integer<std::size_t>(cell[low_bit / 8]) | std::to_integer<std::size_t>(cell[(low_bit + 5) / 8]) << 8;
  return (pair >> (low_bit % 8)) & 63U;
}

/// Lookups that decode a cell. One lookup decodes both stages of a nibble byte.
inline std::size_t lookup_count(const ExpertFormat& format) {
  return format.encoding == ExpertEncoding::nibble ? format.stages / 2 : format.stages;
}

/// The codebooks as [lookup_count()][byte_entries][vec_dim]. Entries that the format lacks are zero.
std::vector<float> lookup_books(const ExpertFormat& format, std::span<const float> codebooks);

/// Weights that share an mxfp4 scale.
inline constexpr std::size_t mxfp4_group = 32;
/// Twice the value of each mxfp4 code.
inline constexpr std::array<std::int8_t, 16> mxfp4_doubled = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

inline float mxfp4_scale(std::byte exponent) {
  if (exponent == std::byte{0}) return 0x1p-127F;
  if (exponent == std::byte{255}) return std::numeric_limits<float>::quiet_NaN();
  return std::bit_cast<float>(std::to_integer<std::uint32_t>(exponent) << 23);
}

/// Of a format that holds_numbers().
inline NumberMatrix numbers_of(const ExpertFormat& format, const ExpertMatrix& w) {
  return {format.number_type(), w.cols, w.codes, w.scales, format.group_rows, format.group_cols};
}

/// The weights of `row` from `first_col` on, by the format's definition. `books` are lookup_books(), and vec_dim
/// divides `first_col` and the size of `out`.
void decode_row(const ExpertFormat& format, const float* books, const ExpertMatrix& w, std::size_t row,
                std::size_t first_col, std::span<float> out);

}  // namespace waste::kernels
