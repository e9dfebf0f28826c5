#pragma once

#include <cstddef>

namespace waste::kernels {

enum class TrunkFormat { f32, q8g, q4g, q3g };

/// How each row of a trunk matrix is stored. docs/formats.md gives the bytes.
struct RowFormat {
  TrunkFormat format = TrunkFormat::f32;
  std::size_t cols = 0;
  std::size_t group = 128;  ///< weights per f16 scale; without meaning for f32

  std::size_t groups() const { return format == TrunkFormat::f32 ? 0 : (cols + group - 1) / group; }
  std::size_t scale_bytes() const { return 2 * groups(); }
  std::size_t code_bytes() const {
    const std::size_t padded = groups() * group;
    switch (format) {
      case TrunkFormat::q8g:
        return padded;
      case TrunkFormat::q4g:
        return padded / 2;
      case TrunkFormat::q3g:
        return (3 * padded + 7) / 8 + 1;
      case TrunkFormat::f32:
        break;
    }
    return 4 * cols;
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
};

}  // namespace waste::kernels
