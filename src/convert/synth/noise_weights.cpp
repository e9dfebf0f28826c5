#include "convert/synth/noise_weights.hpp"

#include <cmath>

#include "container/bytes.hpp"

namespace waste::synth {
namespace {

using encoder::Noise;
using kernels::NumberType;

float random_sign(Noise& noise) { return (noise.next() & 1U) != 0 ? 1 : -1; }

/// The signs are random so that a bias in the codes cancels out.
void draw_scales(NumberType type, float typical, Noise& noise, std::span<std::byte> scales) {
  for (std::size_t at = 0; at < scales.size() / kernels::number_bytes(type); ++at) {
    const float size = typical * (0.5F + noise.uniform());
    kernels::store_number(type, size * random_sign(noise), scales.data(), at);
  }
}

void draw_floats(Spread spread, Noise& noise, std::span<std::byte> values) {
  for (std::size_t at = 0; at < values.size(); at += sizeof(float)) {
    float value = spread.mean + spread.deviation * noise.normal();
    if (spread.random_sign) value *= random_sign(noise);
    if (spread.whole_below != 0) value = static_cast<float>(noise.next() % spread.whole_below);
    container::Field<std::uint32_t>{at}.set(values, std::bit_cast<std::uint32_t>(value));
  }
}

/// Uniform values, or for fp8 any below 2 and their scales.
void draw_numbers(NumberType type, float deviation, Noise& noise, std::span<std::byte> codes,
                  std::span<std::byte> scales) {
  noise.fill(codes);
  if (type == NumberType::fp8) {
    constexpr float typical_value = 0.6F;
    for (std::byte& code : codes) code &= std::byte{0xBF};
    return draw_scales(NumberType::f32, deviation / typical_value, noise, scales);
  }
  const std::size_t bytes = kernels::number_bytes(type);
  const float step = deviation * std::sqrt(3.0F) / 32768;
  for (std::size_t at = 0; at < codes.size() / bytes; ++at) {
    const float level = static_cast<float>(container::Field<std::uint16_t>{at * bytes}.get(codes)) - 32767.5F;
    kernels::store_number(type, level * step, codes.data(), at);
  }
}

/// Gives the columns past the last the code for zero, and clears any bits after them.
void pad_row(const kernels::RowFormat& row, std::size_t bits, std::span<std::byte> codes) {
  const std::size_t code_bits = row.groups() * row.group * bits;
  for (std::size_t bit = row.cols * bits; bit < 8 * codes.size(); ++bit) {
    const bool is_bias = bits < 8 && bit < code_bits && bit % bits == bits - 1;
    const std::byte mask = std::byte{1} << (bit % 8);
    codes[bit / 8] = is_bias ? codes[bit / 8] | mask : codes[bit / 8] & ~mask;
  }
}

void draw_mxfp4_scales(float deviation, Noise& noise, std::span<std::byte> scales) {
  constexpr float typical_value = 4.6F;  // of a random 4-bit float, doubled half of the time
  const auto exponent = static_cast<unsigned>(127 + std::lround(std::log2(deviation / typical_value)));
  noise.fill(scales);
  for (std::byte& scale : scales) scale = static_cast<std::byte>(exponent + (static_cast<unsigned>(scale) & 1U));
}

/// For matrices in which not all bytes are valid codes.
void draw_indices(const kernels::ExpertFormat& format, const container::MatrixSections& matrix, Noise& noise,
                  std::span<std::byte> codes) {
  std::vector<std::uint8_t> indices(matrix.rows * matrix.cols / format.vec_dim * format.stages);
  for (std::uint8_t& index : indices) index = static_cast<std::uint8_t>(noise.uniform() * format.entries);
  kernels::pack_indices(format, matrix.rows, matrix.cols, indices, codes);
}

}  // namespace

void draw_rows(const kernels::RowFormat& row, Spread spread, Noise& noise, std::span<std::byte> codes,
               std::span<std::byte> scales) {
  if (row.format == kernels::TrunkFormat::f32) return draw_floats(spread, noise, codes);
  if (!row.is_quantised()) return draw_numbers(row.number_type(), spread.deviation, noise, codes, scales);
  const std::size_t bits = row.format == kernels::TrunkFormat::q8g   ? 8
                           : row.format == kernels::TrunkFormat::q4g ? 4
                                                                     : 3;
  noise.fill(codes);
  for (std::size_t at = 0; at < codes.size(); at += row.code_bytes()) {
    pad_row(row, bits, codes.subspan(at, row.code_bytes()));
  }
  const float code_deviation = static_cast<float>(1U << bits) / std::sqrt(12.0F);
  draw_scales(NumberType::f16, spread.deviation / code_deviation, noise, scales);
}

std::vector<float> draw_codebooks(const kernels::ExpertFormat& format, Noise& noise) {
  constexpr float decay = 0.7F;
  std::vector<float> values;
  values.reserve(container::matrix_kinds * format.codebook_values());
  for (std::size_t kind = 0; kind < container::matrix_kinds; ++kind) {
    float deviation = std::sqrt(1 - decay * decay);
    for (std::size_t stage = 0; stage < format.stages; ++stage, deviation *= decay) {
      for (std::size_t at = 0; at < format.entries * format.vec_dim; ++at) {
        const float value = deviation * noise.normal();
        values.push_back(std::abs(value) < 0x1p-14F ? 0 : value);  // WASTE reads subnormals as zero
      }
    }
  }
  return values;
}

void draw_expert_matrix(const kernels::ExpertFormat& format, const container::MatrixSections& matrix, float gain,
                        Noise& noise, std::span<std::byte> record) {
  const float deviation = gain / std::sqrt(static_cast<float>(matrix.cols));
  if (format.encoding == kernels::ExpertEncoding::mxfp4) {
    noise.fill(matrix.codes(record));
    return draw_mxfp4_scales(deviation, noise, matrix.scales(record));
  }
  if (format.holds_numbers()) {
    return draw_numbers(format.number_type(), deviation, noise, matrix.codes(record), matrix.scales(record));
  }
  if (format.encoding == kernels::ExpertEncoding::int4) {
    noise.fill(matrix.codes(record));
    return draw_scales(format.scale_type, deviation * std::sqrt(12.0F) / 16, noise, matrix.scales(record));
  }
  const bool has_padding = format.index_block != 0 && matrix.rows % format.index_block != 0;
  if (has_padding || format.entries != std::size_t{1} << format.index_bits) {
    draw_indices(format, matrix, noise, matrix.codes(record));
  } else {
    noise.fill(matrix.codes(record));
  }
  draw_scales(NumberType::f16, deviation, noise, matrix.scales(record));
}

}  // namespace waste::synth
