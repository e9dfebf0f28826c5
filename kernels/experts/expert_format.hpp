#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace waste::kernels {

enum class ExpertEncoding {
  vq,      ///< residual VQ in WASTE's cells: VQ3R, VQ2R, VQ4P and other stage counts
  nibble,  ///< residual VQ with 16 entries a stage, laid out for byte shuffles
  mxfp4,   ///< 4-bit floats with a power-of-two scale per 32 weights; no codebooks
};

/// How an expert's matrices are encoded. docs/formats.md gives the bytes.
struct ExpertFormat {
  ExpertEncoding encoding = ExpertEncoding::vq;
  std::size_t stages = 3;        ///< nibble: twice the bits per weight, 4 to 16; mxfp4: 0
  std::size_t vec_dim = 8;       ///< nibble: 8
  std::size_t entries = 256;     ///< nibble: 16
  std::size_t index_bits = 8;    ///< vq: 8 or 6; nibble: 4
  std::size_t index_block = 64;  ///< vq: 64, or 0 for row-major cells

  static ExpertFormat vq(std::size_t bits) { return {ExpertEncoding::vq, bits, 8, 256, 8, 64}; }
  static ExpertFormat nibble(std::size_t bits) { return {ExpertEncoding::nibble, 2 * bits, 8, 16, 4, 64}; }
  static ExpertFormat mxfp4() { return {ExpertEncoding::mxfp4, 0, 32, 0, 4, 0}; }

  /// Values in the codebooks of one matrix kind, [stage][entry][vec_dim].
  std::size_t codebook_values() const { return stages * entries * vec_dim; }
  /// Size of a matrix's codes. vec_dim must divide `cols`.
  std::size_t code_bytes(std::size_t rows, std::size_t cols) const;
  /// Size of a matrix's scales: an f16 a row, or for mxfp4 a byte per 32 weights.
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
