#pragma once

#include <cmath>
#include <span>

namespace waste::encoder {

/// What an encoding lost, summed over its weights.
struct Distortion {
  double squared_error = 0;
  double squared_norm = 0;

  /// ‖W − Ŵ‖ / ‖W‖
  double relative() const { return squared_norm > 0 ? std::sqrt(squared_error / squared_norm) : 0; }
  bool is_within(double limit) const { return squared_error <= limit * limit * squared_norm; }

  Distortion& operator+=(const Distortion& other) {
    squared_error += other.squared_error;
    squared_norm += other.squared_norm;
    return *this;
  }
};

/// Summed in order, so that the result does not depend on which thread made which part.
inline Distortion total(std::span<const Distortion> parts) {
  Distortion sum;
  for (const Distortion& part : parts) sum += part;
  return sum;
}

}  // namespace waste::encoder
