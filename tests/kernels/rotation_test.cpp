#include "kernels/rotation/rotation.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <vector>

#include "tests/helpers/catch.hpp"

namespace waste::kernels {
namespace {

std::vector<double> rotation_by_definition(const std::vector<float>& x) {
  std::vector<double> y(x.size());
  for (std::size_t start = 0, size = 0; start < x.size(); start += size) {
    size = std::min<std::size_t>(128, std::bit_floor(x.size() - start));
    for (std::size_t j = 0; j < size; ++j) {
      const std::uint64_t negative = j < 64 ? 0x243F6A8885A308D3 >> j : 0x13198A2E03707344 >> (j - 64);
      for (std::size_t i = 0; i < size; ++i) {
        y[start + i] += ((std::popcount(i & j) + negative) % 2 == 0 ? 1.0 : -1.0) * x[start + j] / std::sqrt(size);
      }
    }
  }
  return y;
}

TEST_CASE("the rotation is as defined at any width, has the same bits on every instruction set, and can be undone") {
  const std::size_t width = GENERATE(1, 7, 24, 128, 255, 704, 2880);
  std::mt19937 random(1);
  std::vector<float> x(width);
  for (float& value : x) value = std::uniform_real_distribution<float>(-1, 1)(random);
  const std::vector<double> expected = rotation_by_definition(x);
  std::vector<float> portable(width);
  rotation_kernel(Isa::portable)(x, portable.data());
  for (const Isa isa : supported_isas()) {
    std::vector<float> in_place = x;
    in_place.push_back(5);
    rotation_kernel(isa)(std::span(in_place).first(width), in_place.data());
    CHECK(in_place.back() == 5);
    in_place.pop_back();
    CHECK(in_place == portable);
  }
  std::vector<float> undone = portable;
  undo_rotation(undone);
  double worst = 0;
  for (std::size_t i = 0; i < width; ++i) {
    worst = std::max({worst, std::abs(portable[i] - expected[i]), std::abs(double{undone[i]} - x[i])});
  }
  CHECK(worst < 2e-6);
}

}  // namespace
}  // namespace waste::kernels
