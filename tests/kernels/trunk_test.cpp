#include <optional>
#include <vector>

#include "kernels/half.hpp"
#include "kernels/trunk/trunk_kernels.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/kernels/buffers.hpp"

using namespace waste::kernels;
using namespace waste::test;

namespace {

/// Random codes, those in the padding too, and the weights that they stand for.
class RandomTrunk {
 public:
  /// With `offset`, the matrix ends that many bytes before its guard page.
  RandomTrunk(RowFormat row, std::size_t rows, Noise& noise, std::size_t offset = 0)
      : codes_(rows * row.code_bytes() + offset),
        scales_(rows * row.scale_bytes() + offset),
        matrix{row, rows, codes_.data(), scales_.data()},
        weights(rows, row.cols, noise) {
    for (std::size_t r = 0; r < rows; ++r) {
      if (row.format == TrunkFormat::f32) {
        std::memcpy(codes_.data() + r * row.code_bytes(), weights[r].data(), row.code_bytes());
      } else if (!row.is_quantised()) {
        fill_numbers(r, noise);
      } else {
        fill_row(r, noise);
      }
    }
  }

  /// Every byte of the codes is `byte`, if that is given.
  void fill_row(std::size_t r, Noise& noise, std::optional<std::uint32_t> byte = {}) {
    const RowFormat& row = matrix.row;
    auto* codes = reinterpret_cast<std::uint8_t*>(codes_.data()) + r * row.code_bytes();
    std::generate_n(codes, row.code_bytes(), [&] { return byte.value_or(noise.bits()); });
    for (std::size_t g = 0; g < row.groups(); ++g) {
      // Every third row has only subnormal scales.
      const std::uint16_t half = to_half(noise.uniform() * (r % 3 == 2 ? 5e-5F : 0.1F));
      std::memcpy(scales_.data() + 2 * (r * row.groups() + g), &half, 2);
      for (std::size_t c = g * row.group; c < std::min(row.cols, (g + 1) * row.group); ++c) {
        weights.at(r, c) = from_half(half) * static_cast<float>(level(codes, c));
      }
    }
  }

  void spoil_first_scale(std::size_t r) {
    constexpr std::uint16_t not_a_number = 0x7E00;
    std::memcpy(scales_.data() + r * matrix.row.scale_bytes(), &not_a_number, 2);
  }

 private:
  /// From random fields. Every third row of f16 is subnormal, and fp8 takes every code but NaN.
  void fill_numbers(std::size_t r, Noise& noise) {
    const RowFormat& row = matrix.row;
    const bool is_fp8 = row.format == TrunkFormat::fp8;
    const int fraction_bits = is_fp8 ? 3 : row.format == TrunkFormat::f16 ? 10 : 7;
    const int exponent_bits = (is_fp8 ? 7 : 15) - fraction_bits;
    const int bias = (1 << (exponent_bits - 1)) - 1;
    float scale = 1;
    for (std::size_t c = 0; c < row.cols; ++c) {
      if (is_fp8 && c % row.group == 0) {
        scale = noise.uniform() / 100;
        std::memcpy(scales_.data() + 4 * (r * row.groups() + c / row.group), &scale, 4);
      }
      const int sign = static_cast<int>(noise.bits() & 1U);
      int exponent = is_fp8 ? static_cast<int>(noise.bits() % 16) : bias - static_cast<int>(noise.bits() % 4);
      if (row.format == TrunkFormat::f16 && r % 3 == 2) exponent = 0;
      const int fraction =
          static_cast<int>(noise.bits() % ((1U << fraction_bits) - (is_fp8 && exponent == 15 ? 1 : 0)));
      const int code = (sign << exponent_bits | exponent) << fraction_bits | fraction;
      std::memcpy(codes_.data() + r * row.code_bytes() + c * (is_fp8 ? 1 : 2), &code, is_fp8 ? 1 : 2);
      const float size = std::ldexp(static_cast<float>(fraction + (exponent > 0 ? 1 << fraction_bits : 0)),
                                    std::max(exponent, 1) - bias - fraction_bits);
      weights.at(r, c) = (sign == 1 ? -size : size) * scale;
    }
  }

  int level(const std::uint8_t* codes, std::size_t c) const {
    if (matrix.row.format == TrunkFormat::q8g) return codes[c] < 128 ? codes[c] : codes[c] - 256;
    const std::size_t bits = matrix.row.format == TrunkFormat::q4g ? 4 : 3;
    int field = 0;
    for (std::size_t b = 0; b < bits; ++b) field |= ((codes[(c * bits + b) / 8] >> (c * bits + b) % 8) & 1) << b;
    return field - (1 << (bits - 1));
  }

  GuardedBytes codes_, scales_;

 public:
  TrunkMatrix matrix;
  TestRows weights;
};

std::byte* trunk_scratch() {
  static const GuardedBytes scratch(TrunkKernels::scratch_bytes);
  return scratch.data();
}

void trunk_product(Isa isa, Arithmetic arithmetic, const TrunkMatrix& w, ConstRows x, Rows y) {
  const TrunkKernels& kernels = trunk_kernels(isa);
  const std::size_t bytes = kernels.packed_bytes(w.row, arithmetic);
  const GuardedBytes packed(bytes * x.count);
  if (bytes % 64 != 0) FAIL("packed size " << bytes);
  for (std::size_t t = 0; t < x.count; ++t) kernels.pack(w.row, arithmetic, x[t], packed.data() + t * bytes);
  kernels.multiply(w, arithmetic, packed.data(), y, trunk_scratch());
}

/// A product in double precision, with the error that f32 sums may add and that 16-bit activations may.
struct ExactProduct {
  double value = 0, rounding = 0, quantisation = 0;
};

ExactProduct exact_product(const float* w, const float* x, std::size_t cols) {
  ExactProduct product;
  for (std::size_t first = 0; first < cols; first += 128) {
    double largest = 0;
    double squares = 0;
    for (std::size_t c = first; c < cols && c < first + 128; ++c) {
      const double term = double{w[c]} * x[c];
      product.value += term;
      product.rounding += 5e-7 * std::fabs(term);
      largest = std::fmax(largest, std::fabs(x[c]));
      squares += double{w[c]} * w[c];
    }
    // Five standard deviations of rounding to steps of largest / 2^15.
    product.quantisation += squares * std::pow(5 * largest / 32768, 2) / 12;
  }
  product.quantisation = std::sqrt(product.quantisation);
  return product;
}

void check_trunk_product(const RandomTrunk& w, const TestRows& x) {
  std::vector<ExactProduct> exact;
  for (std::size_t t = 0; t < x.count; ++t) {
    for (std::size_t r = 0; r < w.matrix.rows; ++r)
      exact.push_back(exact_product(&w.weights.at(r, 0), &x.at(t, 0), x.width));
  }
  for (const Isa isa : supported_isas()) {
    for (const Arithmetic arithmetic : {Arithmetic::matvec, Arithmetic::matmul}) {
      const TestRows y(x.count, w.matrix.rows);
      trunk_product(isa, arithmetic, w.matrix, x, y);
      const bool plain = isa == Isa::portable || !w.matrix.row.is_quantised();
      WorstError worst;
      for (std::size_t i = 0; i < exact.size(); ++i) {
        worst.add(y.at(i / y.width, i % y.width), exact[i].value,
                  exact[i].rounding + (plain ? 0 : exact[i].quantisation));
      }
      CAPTURE(isa_name(isa), arithmetic, w.matrix.row.format, w.matrix.row.group, w.matrix.rows, x.width, x.count);
      CHECK(worst.ratio <= 1);
      CHECK(y.gaps_untouched());
    }
  }
}

constexpr TrunkFormat trunk_formats[] = {TrunkFormat::f32,  TrunkFormat::q8g, TrunkFormat::q4g, TrunkFormat::q3g,
                                         TrunkFormat::bf16, TrunkFormat::f16, TrunkFormat::fp8};

}  // namespace

TEST_CASE("trunk rows dequantise exactly") {
  Noise noise;
  for (const TrunkFormat format : trunk_formats) {
    for (const std::size_t group : {1, 6, 32, 128, 130, 256}) {
      if (format == TrunkFormat::q4g && group % 2 != 0) continue;
      for (const std::size_t cols : {1, 127, 128, 129, 520}) {
        const RandomTrunk w({format, cols, group}, 3, noise);
        for (const Isa isa : supported_isas()) {
          const TestRows out(3, cols);
          trunk_kernels(isa).dequantise(w.matrix, out);
          CAPTURE(isa_name(isa), format, group, cols);
          CHECK((out == w.weights));
        }
      }
    }
  }
}

TEST_CASE("trunk products agree with double precision at every shape") {
  struct Shape {
    std::size_t rows, cols, group, tokens;
  };
  Noise noise;
  for (const TrunkFormat format : trunk_formats) {
    for (const Shape shape : {Shape{1, 1, 128, 1},
                              {3, 15, 128, 2},
                              {17, 127, 128, 3},
                              {64, 128, 128, 4},
                              {65, 129, 128, 5},
                              {133, 256, 128, 1},
                              {35, 384, 128, 23},
                              {5, 1700, 128, 9},
                              {3, 17000, 128, 1},
                              {2, 16, 128, 1030},
                              {7, 33, 2, 2},
                              {9, 100, 32, 7},
                              {5, 1700, 200, 3}}) {
      const RandomTrunk w({format, shape.cols, shape.group}, shape.rows, noise, shape.tokens % 3 == 0 ? 1 : 0);
      check_trunk_product(w, TestRows(shape.tokens, shape.cols, noise));
    }
  }
}

TEST_CASE("trunk products keep their precision for activations of any size") {
  Noise noise;
  for (const TrunkFormat format : trunk_formats) {
    const RandomTrunk w({format, 384}, 6, noise);
    const TestRows x(6, 384, noise);
    for (std::size_t c = 0; c < x.width; ++c) {
      x.at(0, c) = 0;
      x.at(1, c) = -1;
      x.at(2, c) *= 1e-20F;
      x.at(3, c) *= 1e20F;
      x.at(4, c) *= c < 128 ? 0 : 1;
    }
    x.at(5, 200) = 1e4F;
    check_trunk_product(w, x);
  }
}

TEST_CASE("the largest weights and activations overflow no trunk product") {
  for (const TrunkFormat format : {TrunkFormat::q8g, TrunkFormat::q4g, TrunkFormat::q3g}) {
    Noise noise;
    RandomTrunk w({format, 128}, 3, noise);
    w.fill_row(0, noise, 0x7F);
    w.fill_row(1, noise, 0x80);
    w.fill_row(2, noise, 0xFF);
    const TestRows x(24, 128);
    for (std::size_t t = 0; t < x.count; ++t) std::ranges::fill(x[t], t % 2 == 0 ? 1.0F : -1.0F);
    check_trunk_product(w, x);
  }
}

TEST_CASE("a token's trunk product depends on neither the other tokens nor the division of rows") {
  Noise noise;
  for (const TrunkFormat format : trunk_formats) {
    const RandomTrunk w({format, 300}, 70, noise);
    const TestRows x(19, 300, noise);
    for (const Isa isa : supported_isas()) {
      for (const Arithmetic arithmetic : {Arithmetic::matvec, Arithmetic::matmul}) {
        const TestRows together(19, 70);
        trunk_product(isa, arithmetic, w.matrix, x, together);
        for (const std::size_t step : {1, 2, 4, 7}) {
          const TestRows apart(19, 70);
          for (std::size_t t = 0; t < x.count; t += step) {
            const std::size_t n = std::min(step, x.count - t);
            trunk_product(isa, arithmetic, w.matrix.slice(0, 3), x.rows(t, n), apart.rows(t, n).columns(0, 3));
            trunk_product(isa, arithmetic, w.matrix.slice(3, 67), x.rows(t, n), apart.rows(t, n).columns(3, 67));
          }
          CAPTURE(isa_name(isa), format, arithmetic, step);
          CHECK((apart == together));
        }
      }
    }
  }
}

TEST_CASE("an activation that is not finite spoils its own token's trunk product and no other") {
  Noise noise;
  for (const TrunkFormat format : trunk_formats) {
    const RandomTrunk w({format, 256}, 1, noise);
    const TestRows x(3, 256, noise);
    x.at(0, 5) = std::numeric_limits<float>::quiet_NaN();
    x.at(2, 255) = -std::numeric_limits<float>::infinity();
    for (const Isa isa : supported_isas()) {
      for (const Arithmetic arithmetic : {Arithmetic::matvec, Arithmetic::matmul}) {
        const TestRows y(3, 1);
        trunk_product(isa, arithmetic, w.matrix, x, y);
        CAPTURE(isa_name(isa), format, arithmetic);
        CHECK(std::isnan(y.at(0, 0)));
        CHECK(std::isfinite(y.at(1, 0)));
        CHECK_FALSE(std::isfinite(y.at(2, 0)));
      }
    }
  }
}

TEST_CASE("a scale that is not finite spoils its own row's trunk product and no other") {
  Noise noise;
  for (const TrunkFormat format : {TrunkFormat::q8g, TrunkFormat::q4g, TrunkFormat::q3g}) {
    RandomTrunk w({format, 300}, 3, noise);
    w.spoil_first_scale(1);
    const TestRows x(1, 300, noise);
    for (const Isa isa : supported_isas()) {
      for (const Arithmetic arithmetic : {Arithmetic::matvec, Arithmetic::matmul}) {
        const TestRows y(1, 3);
        trunk_product(isa, arithmetic, w.matrix, x, y);
        CAPTURE(isa_name(isa), format, arithmetic);
        CHECK(std::isfinite(y.at(0, 0)));
        CHECK(std::isnan(y.at(0, 1)));
        CHECK(std::isfinite(y.at(0, 2)));
      }
    }
  }
}

TEST_CASE("transposed trunk products agree with double precision, together or alone") {
  struct Shape {
    std::size_t rows, cols, group, tokens;
  };
  Noise noise;
  for (const TrunkFormat format : trunk_formats) {
    for (const Shape shape : {Shape{1, 1, 128, 1}, {9, 631, 128, 3}, {131, 50, 6, 15}, {37, 384, 128, 9}}) {
      const RandomTrunk w({format, shape.cols, shape.group}, shape.rows, noise);
      const TestRows x(shape.tokens, shape.rows, noise);
      const TestRows columns(shape.cols, shape.rows);
      for (std::size_t r = 0; r < shape.rows; ++r) {
        for (std::size_t c = 0; c < shape.cols; ++c) columns.at(c, r) = w.weights.at(r, c);
      }
      for (const Isa isa : supported_isas()) {
        const TestRows together(shape.tokens, shape.cols);
        const TestRows alone(shape.tokens, shape.cols);
        trunk_kernels(isa).multiply_transposed(w.matrix, x, together, trunk_scratch());
        WorstError worst;
        for (std::size_t t = 0; t < shape.tokens; ++t) {
          trunk_kernels(isa).multiply_transposed(w.matrix, x.rows(t, 1), alone.rows(t, 1), trunk_scratch());
          for (std::size_t c = 0; c < shape.cols; ++c) {
            const ExactProduct exact = exact_product(&columns.at(c, 0), &x.at(t, 0), shape.rows);
            worst.add(together.at(t, c), exact.value, exact.rounding);
          }
        }
        CAPTURE(isa_name(isa), format, shape.rows);
        CHECK(worst.ratio <= 1);
        CHECK((alone == together));
        CHECK(together.gaps_untouched());
      }
    }
  }
}
