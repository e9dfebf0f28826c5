#pragma once

#include <cmath>

namespace waste::encoder {

/// What an encoding lost, summed over its weights.
struct Distortion {
  double squared_error = 0;
  double squared_norm = 0;

  /// ‖W − Ŵ‖ / ‖W‖
  double relative() const { return squared_norm > 0 ? std::sqrt(squared_error / squared_norm) : 0; }

  Distortion& operator+=(const Distortion& other) {
    squared_error += other.squared_error;
    squared_norm += other.squared_norm;
    return *this;
  }
};

}  // namespace waste::encoder
