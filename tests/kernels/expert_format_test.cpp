#include "kernels/experts/expert_format.hpp"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <vector>

#include "tests/helpers/catch.hpp"

namespace waste::kernels {
namespace {

std::vector<std::byte> bytes_of(std::initializer_list<int> values) {
  std::vector<std::byte> bytes;
  for (const int value : values) bytes.push_back(static_cast<std::byte>(value));
  return bytes;
}

/// A 66 × 16 matrix whose indices are zero but at row 65, position 1, and whose row scales are all 2.
struct OneCell {
  static constexpr std::size_t rows = 66;
  static constexpr std::size_t cols = 16;
  ExpertFormat format;
  std::vector<std::byte> codes;

  OneCell(const ExpertFormat& cell_format, std::initializer_list<std::uint8_t> cell)
      : format(cell_format), codes(format.code_bytes(rows, cols), std::byte{0xFF}) {
    std::vector<std::uint8_t> indices(rows * 2 * format.stages);
    std::ranges::copy(cell, &indices[(65 * 2 + 1) * format.stages]);
    pack_indices(format, rows, cols, indices, codes);
  }

  /// Whether the codes are `size` bytes, all zero but for `cell`, which starts at `offset` and has `stride`.
  bool is_stored_as(std::size_t size, std::size_t offset, std::size_t stride, std::initializer_list<int> cell) const {
    std::vector<std::byte> expected(size);
    for (const std::byte value : bytes_of(cell)) {
      expected.at(offset) = value;
      offset += stride;
    }
    return codes == expected;
  }

  /// The cell's weight `i`, where value i of entry e of stage s is (s + 1) · e + i / 8.
  float weight(std::size_t i) const {
    std::vector<float> codebooks;
    for (std::size_t stage = 0; stage < format.stages; ++stage) {
      for (std::size_t entry = 0; entry < format.entries; ++entry) {
        for (int k = 0; k < 8; ++k) codebooks.push_back(static_cast<float>((stage + 1) * entry) + 0.125F * k);
      }
    }
    std::vector<std::byte> scales(2 * rows);
    for (std::size_t row = 0; row < rows; ++row) scales[2 * row + 1] = std::byte{0x40};
    std::vector<float> weights(rows * cols);
    dequantise(format, codebooks, {rows, cols, codes.data(), scales.data()}, weights);
    return weights[65 * cols + 8 + i];
  }
};

TEST_CASE("VQ3R cells are three bytes in blocks of 64 rows") {
  const OneCell matrix(ExpertFormat::vq(3), {200, 7, 31});
  CHECK(matrix.is_stored_as(768, 579, 1, {200, 7, 31}));
  CHECK(matrix.weight(0) == 614.0F);
  CHECK(matrix.weight(4) == 617.0F);
}

TEST_CASE("without index blocks, cells are row-major and rows are not padded") {
  const OneCell matrix({ExpertEncoding::vq, 2, 8, 256, 8, 0}, {9, 250});
  CHECK(matrix.is_stored_as(264, 262, 1, {9, 250}));
  CHECK(matrix.weight(0) == 1018.0F);
}

TEST_CASE("VQ4P cells are four 6-bit indices from the lowest bits up") {
  const OneCell matrix({ExpertEncoding::vq, 4, 8, 64, 6, 64}, {1, 62, 35, 44});
  CHECK(matrix.is_stored_as(768, 579, 1, {0x81, 0x3F, 0xB2}));
  CHECK(matrix.weight(0) == 812.0F);
}

TEST_CASE("an index beyond the codebook selects a zero vector") {
  const OneCell matrix({ExpertEncoding::vq, 2, 8, 10, 8, 64}, {255, 3});
  CHECK(matrix.weight(4) == 13.0F);
}

TEST_CASE("nibble codes are planes of 64 rows with the even stage in the low nibble") {
  const OneCell matrix(ExpertFormat::nibble(3), {1, 2, 3, 4, 15, 6});
  CHECK(matrix.is_stored_as(768, 577, 64, {0x21, 0x43, 0x6F}));
  CHECK(matrix.weight(0) == 282.0F);
  CHECK(matrix.weight(4) == 288.0F);
}

TEST_CASE("a three-bit expert matrix takes three bits a weight and an f16 a row") {
  CHECK(ExpertFormat::nibble(3).code_bytes(1024, 2304) == 884'736);
  CHECK(ExpertFormat::vq(3).code_bytes(3072, 3584) == 4'128'768);
  CHECK(ExpertFormat::vq(3).scale_bytes(3072, 3584) == 6144);
}

TEST_CASE("mxfp4 has the even column in the low nibble and an exponent per 32 columns") {
  const ExpertFormat format = ExpertFormat::mxfp4();
  REQUIRE(format.code_bytes(2, 64) == 64);
  REQUIRE(format.scale_bytes(2, 64) == 4);
  std::vector<std::byte> codes(64, std::byte{0x22});
  codes[0] = std::byte{0xA1};
  std::ranges::copy(bytes_of({0x10, 0x32, 0x54, 0x76, 0x98, 0xBA, 0xDC, 0xFE}), &codes[16]);
  const std::vector<std::byte> scales = bytes_of({128, 127, 0, 255});
  std::vector<float> w(128);
  dequantise(format, {}, {2, 64, codes.data(), scales.data()}, w);

  CHECK(w[0] == 1.0F);
  CHECK(w[1] == -2.0F);
  CHECK(std::vector(&w[32], &w[48]) ==
        std::vector<float>{0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6});
  CHECK(w[64] == 0x1p-127F);
  CHECK(std::isnan(w[96]));
}

TEST_CASE("int4 has the even column in the low nibble, plus 8, and a partial last group") {
  const ExpertFormat format = ExpertFormat::int4(16, NumberType::bf16);
  REQUIRE(format.code_bytes(2, 24) == 24);
  REQUIRE(format.scale_bytes(2, 24) == 8);
  const std::vector<std::byte> codes(24, std::byte{0xF0});
  const std::vector<std::byte> scales = bytes_of({0x80, 0x3F, 0x00, 0x40, 0x00, 0x3F, 0x80, 0xBF});  // 1, 2, 0.5, −1
  std::vector<float> w(48);
  dequantise(format, {}, {2, 24, codes.data(), scales.data()}, w);
  CHECK(std::vector{w[0], w[15], w[16], w[24], w[47]} == std::vector<float>{-8, 7, -16, -4, -7});
}

TEST_CASE("fp8 is E4M3 times the scale of its group of rows and columns") {
  const ExpertFormat format = ExpertFormat::fp8(2, 2);
  REQUIRE(format.scale_bytes(3, 3) == 16);
  const std::vector<std::byte> codes = bytes_of({0x38, 0xC4, 0x7E, 0x01, 0x08, 0x38, 0x38, 0x87, 0x38});
  const std::vector<float> scales{1, 2, 3, 4};
  std::vector<float> w(9);
  dequantise(format, {}, {3, 3, codes.data(), reinterpret_cast<const std::byte*>(scales.data())}, w);
  CHECK(w == std::vector<float>{1, -3, 896, 0x1p-9F, 0x1p-6F, 2, 3, -21 * 0x1p-9F, 4});
}

}  // namespace
}  // namespace waste::kernels
