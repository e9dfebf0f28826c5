#include "convert/encoder/trunk_encoder.hpp"

#include <algorithm>
#include <limits>

#include "kernels/half.hpp"
#include "tests/convert/encoder/weights.hpp"
#include "tests/helpers/catch.hpp"

namespace waste::test {
namespace {

using kernels::RowFormat;
using kernels::TrunkFormat;

/// Quantises, and decodes bit by bit from the format's definition.
struct Quantised {
  Quantised(const RowFormat& row_format, const Weights& weights)
      : format(row_format),
        codes(weights.rows * format.code_bytes(), std::byte{0xFF}),
        scales(weights.rows * format.scale_bytes()),
        reported(encoder::quantise_rows(format, weights.view(), codes, scales).relative()) {
    std::vector<float> decoded;
    for (std::size_t row = 0; row < weights.rows; ++row) {
      for (std::size_t col = 0; col < weights.cols; ++col) {
        decoded.push_back(code(row, col) *
                          kernels::load_half(scales.data(), row * format.groups() + col / format.group));
      }
    }
    error = weights.distortion(decoded).relative();
  }

  int code(std::size_t row, std::size_t col) const {
    const int bits = format.format == TrunkFormat::q8g ? 8 : format.format == TrunkFormat::q4g ? 4 : 3;
    int field = 0;
    for (int i = 0; i < bits; ++i) {
      const std::size_t bit = col * bits + i;
      field |= (static_cast<int>(codes[row * format.code_bytes() + bit / 8]) >> (bit % 8) & 1) << i;
    }
    return bits == 8 ? static_cast<std::int8_t>(field) : field - (1 << (bits - 1));
  }

  RowFormat format;
  std::vector<std::byte> codes;
  std::vector<std::byte> scales;
  double reported;
  double error = 0;
};

/// With each group's scale taken from its largest value.
double plain_error(const Weights& weights, float greatest_code) {
  std::vector<float> decoded;
  for (std::size_t at = 0; at < weights.values.size(); at += 128) {
    const auto group = std::span(weights.values).subspan(at, 128);
    const float scale = std::max(std::ranges::max(group), -std::ranges::min(group)) / greatest_code;
    for (const float weight : group) decoded.push_back(scale * std::round(weight / scale));
  }
  return weights.distortion(decoded).relative();
}

TEST_CASE("searched scales beat those taken from the largest value") {
  const auto [format, greatest_code, share] = GENERATE(table<TrunkFormat, float, double>(
      {{TrunkFormat::q8g, 127, 0.98}, {TrunkFormat::q4g, 7, 0.85}, {TrunkFormat::q3g, 3, 0.72}}));
  const Weights weights(40, 512, 1);
  const Quantised quantised({format, weights.cols}, weights);
  CHECK(quantised.error < share * plain_error(weights, greatest_code));
  CHECK(quantised.reported == Approx(quantised.error).epsilon(1e-3));
}

TEST_CASE("a row is padded with the code for zero, whatever its group") {
  const RowFormat format{GENERATE(TrunkFormat::q8g, TrunkFormat::q4g, TrunkFormat::q3g), 133, GENERATE(6U, 128U)};
  const Quantised quantised(format, Weights(3, format.cols, 2));
  CHECK(quantised.error < 0.25);
  int padding = 0;
  for (std::size_t col = format.cols; col < format.groups() * format.group; ++col) padding |= quantised.code(1, col);
  CHECK(padding == 0);
  if (format.format == TrunkFormat::q3g) CHECK(quantised.codes.back() == std::byte{0});
}

TEST_CASE("groups of zeros and groups with subnormal scales are kept") {
  Weights weights(2, 128, 3);
  for (float& value : weights.values) value *= 2e-4F;
  std::fill_n(weights.values.begin(), 128, 0.0F);
  CHECK(Quantised({TrunkFormat::q8g, 128}, weights).error < 0.02);
}

TEST_CASE("F32 rows are copied") {
  const Weights weights(3, 5, 4);
  std::vector<float> copy(3 * 2);
  encoder::quantise_rows({.cols = 2}, weights.view().columns(1, 2), std::as_writable_bytes(std::span(copy)), {});
  const auto& values = weights.values;
  CHECK(copy == std::vector{values[1], values[2], values[6], values[7], values[11], values[12]});
}

TEST_CASE("a trunk weight that no scale can hold is refused") {
  Weights weights(1, 128, 5);
  weights.values[9] = GENERATE(std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::infinity(), 1e30F);
  CHECK_THROWS_WITH(Quantised({TrunkFormat::q4g, 128}, weights), mentions("not finite"));
}

}  // namespace
}  // namespace waste::test
