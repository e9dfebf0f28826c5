#pragma once

#include <cstddef>
#include <random>
#include <span>
#include <vector>

#include "convert/encoder/distortion.hpp"
#include "kernels/rows.hpp"

namespace waste::test {

/// Gaussian rows of the size of a trained model's.
struct Weights {
  Weights(std::size_t row_count, std::size_t col_count, unsigned seed)
      : rows(row_count), cols(col_count), values(rows * cols) {
    std::mt19937 random(seed);
    std::normal_distribution<float> normal(0, 0.02F);
    for (float& value : values) value = normal(random);
  }

  kernels::ConstRows view() const { return {values.data(), rows, cols, cols}; }

  encoder::Distortion distortion(std::span<const float> decoded) const {
    encoder::Distortion sum;
    const float* other = decoded.data();
    for (const double value : values) {
      const double error = value - *other++;
      sum += {error * error, value * value};
    }
    return sum;
  }

  std::size_t rows;
  std::size_t cols;
  std::vector<float> values;
};

}  // namespace waste::test
