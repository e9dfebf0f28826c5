#include "model/parts/rotary.hpp"

#include <cmath>

namespace waste::model {

BoundRotary::BoundRotary(const Rotary& spec) {
  for (std::size_t i = 0; i < spec.width; i += 2) {
    frequencies_.push_back(1 / std::pow(spec.theta, static_cast<float>(i) / static_cast<float>(spec.width)));
  }
}

void BoundRotary::rotate(std::size_t position, std::initializer_list<Runs> all) const {
  const std::size_t half = frequencies_.size();
  for (std::size_t i = 0; i < half; ++i) {
    const float angle = static_cast<float>(position) * frequencies_[i];
    const float cos = std::cos(angle);
    const float sin = std::sin(angle);
    for (const auto& [values, stride] : all) {
      for (std::size_t at = i; at < values.size(); at += stride) {
        const float low = values[at];
        values[at] = low * cos - values[at + half] * sin;
        values[at + half] = low * sin + values[at + half] * cos;
      }
    }
  }
}

}  // namespace waste::model
