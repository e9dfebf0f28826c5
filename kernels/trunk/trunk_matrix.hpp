#pragma once

#include <cstddef>

#include "kernels/numbers/number_type.hpp"

namespace waste::kernels {

enum class TrunkFormat { f32, q8g, q4g, q3g, bf16, f16, fp8 };

/// How each row of a trunk matrix is stored. docs/formats.md gives the bytes.
struct RowFormat {
  TrunkFormat format = TrunkFormat::f32;
  std::size_t cols = 0;
  std::size_t group = 128;  ///< weights per scale, if has_scales()
  bool rotated = false;     ///< the caller gives the kernels inputs that have had kernels::Rotation

  /// Whether the codes are integers. The other formats hold numbers of number_type(), as a checkpoint had them.
  bool is_quantised() const {
    return format == TrunkFormat::q8g || format == TrunkFormat::q4g || format == TrunkFormat::q3g;
  }
  NumberType number_type() const {
    if (format == TrunkFormat::bf16) return NumberType::bf16;
    if (format == TrunkFormat::f16) return NumberType::f16;
    return format == TrunkFormat::fp8 ? NumberType::fp8 : NumberType::f32;
  }
  bool has_scales() const { return is_quantised() || format == TrunkFormat::fp8; }
  NumberType scale_type() const { return is_quantised() ? NumberType::f16 : NumberType::f32; }

  std::size_t groups() const { return has_scales() ? (cols + group - 1) / group : 0; }
  std::size_t scale_bytes() const { return number_bytes(scale_type()) * groups(); }
  std::size_t code_bytes() const {
    if (!is_quantised()) return number_bytes(number_type()) * cols;
    const std::size_t padded = groups() * group;
    if (format == TrunkFormat::q8g) return padded;
    return format == TrunkFormat::q4g ? padded / 2 : (3 * padded + 7) / 8 + 1;
  }
  bool operator==(const RowFormat&) const = default;
};

/// A view of rows exactly as trunk.bin stores them, so that streamed rows need no repacking. Any alignment.
struct TrunkMatrix {
  RowFormat row;
  std::size_t rows = 0;
  const std::byte* codes = nullptr;
  const std::byte* scales = nullptr;

  TrunkMatrix slice(std::size_t first, std::size_t count) const {
    return {row, count, codes + first * row.code_bytes(), scales + first * row.scale_bytes()};
  }
  /// Unless the rows are quantised.
  NumberMatrix numbers() const { return {row.number_type(), row.cols, codes, scales, 1, row.group}; }
};

}  // namespace waste::kernels
