#include "model/parts/rotary.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace waste::model {

BoundRotary::BoundRotary(const Rotary& spec) : pairs_(spec.pairs), magnitude_(spec.magnitude) {
  for (std::size_t i = 0; i < spec.width; i += 2) {
    const float rate = spec.rates.empty() ? 1 : spec.rates[i / 2];
    frequencies_.push_back(rate / std::pow(spec.theta, static_cast<float>(i) / static_cast<float>(spec.width)));
  }
}

void BoundRotary::turn_by(float positions, std::initializer_list<Runs> all) const {
  const std::size_t pairs = frequencies_.size();
  std::array<float, 64> cos{};
  std::array<float, 64> sin{};
  for (std::size_t first = 0; first < pairs; first += cos.size()) {
    const std::size_t count = std::min(cos.size(), pairs - first);
    for (std::size_t i = 0; i < count; ++i) {
      const float angle = positions * frequencies_[first + i];
      cos[i] = magnitude_ * std::cos(angle);
      sin[i] = magnitude_ * std::sin(angle);
    }
    const auto turn = [&](float& low, float& high, std::size_t i) {
      const float was_low = low;
      low = was_low * cos[i] - high * sin[i];
      high = was_low * sin[i] + high * cos[i];
    };
    for (const auto& [values, stride] : all) {
      for (std::size_t at = 0; at < values.size(); at += stride) {
        float* run = &values[at];
        if (pairs_ == Rotary::Pairs::adjacent) {
          for (std::size_t i = 0; i < count; ++i) turn(run[2 * (first + i)], run[2 * (first + i) + 1], i);
        } else {
          for (std::size_t i = 0; i < count; ++i) turn(run[first + i], run[pairs + first + i], i);
        }
      }
    }
  }
}

}  // namespace waste::model
