#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/numbers/number_type.hpp"

namespace waste::kernels {

/// Those from mxfp4 on hold weights as they were published, and have no codebooks.
enum class ExpertEncoding {
  vq,      ///< residual VQ in WASTE's cells: VQ3R, VQ2R, VQ4P and other stage counts
  nibble,  ///< residual VQ with 16 entries a stage, laid out for byte shuffles
  mxfp4,   ///< 4-bit floats with a power-of-two scale per 32 weights
  bf16,
  f16,
  f32,
  fp8,   ///< E4M3 with an f32 scale for each group of rows and columns
  int4,  ///< −8 to 7 with a scale for each group of a row's columns
};

/// How an expert's matrices are encoded. docs/formats.md gives the bytes.
struct ExpertFormat {
  ExpertEncoding encoding = ExpertEncoding::vq;
  std::size_t stages = 3;        ///< nibble: twice the bits per weight, 4 to 16; without codebooks: 0
  std::size_t vec_dim = 8;       ///< divides the sides of a matrix; nibble: 8
  std::size_t entries = 256;     ///< nibble: 16
  std::size_t index_bits = 8;    ///< vq: 8 or 6; nibble: 4
  std::size_t index_block = 64;  ///< vq: 64, or 0 for row-major cells
  std::size_t group_rows = 0;    ///< fp8 and int4: the rows and the columns that share a scale
  std::size_t group_cols = 0;
  NumberType scale_type = NumberType::f32;  ///< fp8 and int4
  bool rotated = false;                     ///< the caller gives the codec inputs that have had kernels::Rotation

  static ExpertFormat vq(std::size_t bits) { return {ExpertEncoding::vq, bits, 8, 256, 8, 64}; }
  static ExpertFormat nibble(std::size_t bits) { return {ExpertEncoding::nibble, 2 * bits, 8, 16, 4, 64}; }
  static ExpertFormat mxfp4() { return {ExpertEncoding::mxfp4, 0, 32, 0, 4, 0}; }
  /// Of any type but fp8.
  static ExpertFormat floats(NumberType type);
  static ExpertFormat fp8(std::size_t rows, std::size_t cols) {
    return {ExpertEncoding::fp8, 0, 1, 0, 0, 0, rows, cols};
  }
  static ExpertFormat int4(std::size_t cols, NumberType scales) {
    return {ExpertEncoding::int4, 0, cols % 32 == 0 ? 32U : 8U, 0, 4, 0, 1, cols, scales};
  }

  bool has_codebooks() const { return encoding == ExpertEncoding::vq || encoding == ExpertEncoding::nibble; }
  bool has_groups() const { return encoding == ExpertEncoding::fp8 || encoding == ExpertEncoding::int4; }
  /// Whether each code is a number of number_type().
  bool holds_numbers() const {
    return !has_codebooks() && encoding != ExpertEncoding::mxfp4 && encoding != ExpertEncoding::int4;
  }
  NumberType number_type() const;
  /// Not counting the scales.
  std::size_t bits_per_weight() const;

  /// Values in the codebooks of one matrix kind, [stage][entry][vec_dim].
  std::size_t codebook_values() const { return stages * entries * vec_dim; }
  /// Size of a matrix's codes. vec_dim must divide `cols`.
  std::size_t code_bytes(std::size_t rows, std::size_t cols) const;
  /// Size of a matrix's scales.
  std::size_t scale_bytes(std::size_t rows, std::size_t cols) const;

  bool operator==(const ExpertFormat&) const = default;
};

/// Lays out `indices`, [rows][cols / vec_dim][stages], as the code_bytes() of a vq or nibble matrix.
void pack_indices(const ExpertFormat& format, std::size_t rows, std::size_t cols, std::span<const std::uint8_t> indices,
                  std::span<std::byte> codes);

/// A view of one encoded matrix inside a record. Any alignment, and any bytes are safe to compute with.
struct ExpertMatrix {
  std::size_t rows = 0;
  std::size_t cols = 0;
  const std::byte* codes = nullptr;
  const std::byte* scales = nullptr;
};

/// The weights by the format's definition, row-major. `codebooks` has codebook_values() values.
void dequantise(const ExpertFormat& format, std::span<const float> codebooks, const ExpertMatrix& w,
                std::span<float> out);

}  // namespace waste::kernels
