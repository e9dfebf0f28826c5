#include "kernels/experts/expert_layout.hpp"

#include <algorithm>

#include "kernels/half.hpp"

namespace waste::kernels {
namespace {

void decode_mxfp4_row(const ExpertMatrix& w, std::size_t first_weight, std::span<float> out) {
  for (std::size_t col = 0; col < out.size(); col += mxfp4_group) {
    const float scale = mxfp4_scale(w.scales[(first_weight + col) / mxfp4_group]);
    const std::byte* codes = w.codes + (first_weight + col) / 2;
    for (std::size_t i = 0; i < mxfp4_group / 2; ++i) {
      const auto pair = std::to_integer<std::size_t>(codes[i]);
      out[col + 2 * i] = 0.5F * mxfp4_doubled[pair & 15U] * scale;
      out[col + 2 * i + 1] = 0.5F * mxfp4_doubled[pair >> 4] * scale;
    }
  }
}

/// The weights of a row of numbers or of int4 codes, before their scales.
void decode_unscaled(const ExpertFormat& format, const std::byte* codes, std::size_t first_weight,
                     std::span<float> out) {
  if (format.holds_numbers()) {
    const NumberType type = format.number_type();
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = load_number(type, codes, first_weight + i);
    return;
  }
  for (std::size_t i = 0, at = first_weight; i < out.size(); ++i, ++at) {
    out[i] = static_cast<float>((std::to_integer<int>(codes[at / 2]) >> (at % 2 * 4) & 15) - 8);
  }
}

void apply_group_scales(const ExpertFormat& format, const ExpertMatrix& w, std::size_t row, std::size_t first_col,
                        std::span<float> out) {
  const std::size_t first_scale = row / format.group_rows * whole_units(w.cols, format.group_cols);
  for (std::size_t group = first_col / format.group_cols, i = 0; i < out.size(); ++group) {
    const float scale = load_number(format.scale_type, w.scales, first_scale + group);
    const std::size_t end = std::min(out.size(), (group + 1) * format.group_cols - first_col);
    for (; i < end; ++i) out[i] *= scale;
  }
}

/// `fixed_dim` is vec_dim where that is known, which lets the compiler use vectors, and otherwise 0.
template <std::size_t fixed_dim>
void decode_cells(const ExpertFormat& format, const float* books, const ExpertMatrix& w, std::size_t row,
                  std::size_t first_col, std::span<float> out) {
  constexpr std::size_t largest_dim = 64;
  const std::size_t dim = fixed_dim != 0 ? fixed_dim : format.vec_dim;
  const std::size_t lookups = lookup_count(format);
  const CellLayout layout(format, w.cols);
  const float scale = load_half(w.scales, row);
  const std::byte* cell = w.codes + layout.offset(row, first_col / dim);
  for (std::size_t position = 0, at = 0; position < out.size() / dim; ++position, at += layout.position_stride) {
    std::array<float, fixed_dim != 0 ? fixed_dim : largest_dim> sum{};
    for (std::size_t lookup = 0; lookup < lookups; ++lookup) {
      const std::size_t index = format.index_bits == 6
                                    ? six_bit_index(cell + at, lookup)
                                    : std::to_integer<std::size_t>(cell[at + lookup * layout.byte_stride]);
      const float* entry = books + (lookup * byte_entries + index) * dim;
      for (std::size_t i = 0; i < dim; ++i) sum[i] += entry[i];
    }
    for (std::size_t i = 0; i < dim; ++i) out[position * dim + i] = scale * sum[i];
  }
}

}  // namespace

CellLayout::CellLayout(const ExpertFormat& format, std::size_t cols) {
  const std::size_t cell = cell_bytes(format);
  const std::size_t row_bytes = cols / format.vec_dim * cell;
  block_stride = block_rows * row_bytes;
  position_stride = format.index_block == 0 ? cell : block_rows * cell;
  row_stride = format.index_block == 0 ? row_bytes : cell;
  if (format.encoding == ExpertEncoding::nibble) {
    byte_stride = block_rows;
    row_stride = 1;
  }
}

std::vector<float> lookup_books(const ExpertFormat& format, std::span<const float> codebooks) {
  const std::size_t dim = format.vec_dim;
  const std::size_t stage_values = format.entries * dim;
  std::vector<float> books(lookup_count(format) * byte_entries * dim);
  for (std::size_t lookup = 0; lookup < lookup_count(format); ++lookup) {
    float* book = books.data() + lookup * byte_entries * dim;
    if (format.encoding != ExpertEncoding::nibble) {
      std::ranges::copy(codebooks.subspan(lookup * stage_values, stage_values), book);
      continue;
    }
    const float* low = codebooks.data() + 2 * lookup * stage_values;
    const float* high = low + stage_values;
    for (std::size_t entry = 0; entry < byte_entries; ++entry) {
      for (std::size_t i = 0; i < dim; ++i)
        book[entry * dim + i] = low[entry % nibble_entries * dim + i] + high[entry / nibble_entries * dim + i];
    }
  }
  return books;
}

void decode_row(const ExpertFormat& format, const float* books, const ExpertMatrix& w, std::size_t row,
                std::size_t first_col, std::span<float> out) {
  if (format.encoding == ExpertEncoding::mxfp4) {
    decode_mxfp4_row(w, row * w.cols + first_col, out);
  } else if (!format.has_codebooks()) {
    decode_unscaled(format, w.codes, row * w.cols + first_col, out);
    if (format.has_groups()) apply_group_scales(format, w, row, first_col, out);
  } else if (format.vec_dim == 8) {
    decode_cells<8>(format, books, w, row, first_col, out);
  } else {
    decode_cells<0>(format, books, w, row, first_col, out);
  }
}

}  // namespace waste::kernels
