#include "kernels/experts/expert_format.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "kernels/experts/expert_layout.hpp"

namespace waste::kernels {

ExpertFormat ExpertFormat::floats(NumberType type) {
  const ExpertEncoding narrow = type == NumberType::bf16 ? ExpertEncoding::bf16 : ExpertEncoding::f16;
  return {type == NumberType::f32 ? ExpertEncoding::f32 : narrow, 0, 1, 0, 0, 0};
}

NumberType ExpertFormat::number_type() const {
  if (encoding == ExpertEncoding::bf16) return NumberType::bf16;
  if (encoding == ExpertEncoding::f16) return NumberType::f16;
  return encoding == ExpertEncoding::fp8 ? NumberType::fp8 : NumberType::f32;
}

std::size_t ExpertFormat::bits_per_weight() const {
  if (has_codebooks()) return stages * static_cast<std::size_t>(std::bit_width(entries - 1)) / vec_dim;
  return holds_numbers() ? 8 * number_bytes(number_type()) : 4;
}

std::size_t ExpertFormat::code_bytes(std::size_t rows, std::size_t cols) const {
  if (!has_codebooks()) return rows * (cols * bits_per_weight() / 8);
  return (index_block == 0 ? rows : round_up(rows, block_rows)) * (cols / vec_dim) * cell_bytes(*this);
}

std::size_t ExpertFormat::scale_bytes(std::size_t rows, std::size_t cols) const {
  if (has_codebooks()) return 2 * rows;
  if (has_groups()) return whole_units(rows, group_rows) * whole_units(cols, group_cols) * number_bytes(scale_type);
  return encoding == ExpertEncoding::mxfp4 ? rows * (cols / mxfp4_group) : 0;
}

void pack_indices(const ExpertFormat& format, std::size_t rows, std::size_t cols, std::span<const std::uint8_t> indices,
                  std::span<std::byte> codes) {
  const CellLayout layout(format, cols);
  const std::size_t positions = cols / format.vec_dim;
  const std::size_t bytes = cell_bytes(format);
  std::ranges::fill(codes.first(format.code_bytes(rows, cols)), std::byte{0});
  const std::uint8_t* index = indices.data();
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t position = 0; position < positions; ++position) {
      // In every format a cell is its indices from the lowest bits up, and is at most 8 bytes.
      std::uint64_t cell = 0;
      for (std::size_t stage = 0; stage < format.stages; ++stage) {
        cell |= std::uint64_t{*index++} << (stage * format.index_bits);
      }
      const std::size_t at = layout.offset(row, position);
      for (std::size_t i = 0; i < bytes; ++i)
        codes[at + i * layout.byte_stride] = static_cast<std::byte>(cell >> (8 * i));
    }
  }
}

void dequantise(const ExpertFormat& format, std::span<const float> codebooks, const ExpertMatrix& w,
                std::span<float> out) {
  const std::vector<float> books = lookup_books(format, codebooks);
  for (std::size_t row = 0; row < w.rows; ++row) {
    decode_row(format, books.data(), w, row, 0, out.subspan(row * w.cols, w.cols));
  }
}

}  // namespace waste::kernels
