#include "kernels/half.hpp"

#include <cmath>
#include <limits>

#include "tests/helpers/catch.hpp"

using namespace waste::kernels;

TEST_CASE("every finite f16 widens to its defined value and narrows back") {
  int wrong = 0;
  for (std::uint16_t half = 0; half < 0x7C00; ++half) {
    const int exponent = half >> 10;
    const int fraction = half & 1023;
    const double value = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    const auto negative = static_cast<std::uint16_t>(half | 0x8000);
    wrong += from_half(half) != value || from_half(negative) != -value;
    wrong += to_half(from_half(half)) != half || to_half(from_half(negative)) != negative;
  }
  CHECK(wrong == 0);
}

TEST_CASE("narrowing to f16 rounds to nearest, and ties to even") {
  int wrong = 0;
  for (std::uint16_t half = 0; half < 0x7BFF; ++half) {
    const float middle = (from_half(half) + from_half(half + 1)) / 2;
    wrong += to_half(middle) != half + half % 2;
    wrong += to_half(std::nextafter(middle, 0.0F)) != half || to_half(std::nextafter(middle, 1e9F)) != half + 1;
  }
  CHECK(wrong == 0);
}

TEST_CASE("f16 keeps infinity and NaN, and overflows to infinity") {
  CHECK(to_half(65519) == 0x7BFF);
  CHECK(to_half(65520) == 0x7C00);
  CHECK(to_half(-1e30F) == 0xFC00);
  CHECK(from_half(0x7C00) == std::numeric_limits<float>::infinity());
  CHECK(std::isnan(from_half(to_half(std::numeric_limits<float>::quiet_NaN()))));
}
