#include "model/parts/rotary.hpp"

#include <cmath>

namespace waste::model {

BoundRotary::BoundRotary(const Rotary& spec) : pairs_(spec.pairs), magnitude_(spec.magnitude) {
  for (std::size_t i = 0; i < spec.width; i += 2) {
    const float rate = spec.rates.empty() ? 1 : spec.rates[i / 2];
    frequencies_.push_back(rate / std::pow(spec.theta, static_cast<float>(i) / static_cast<float>(spec.width)));
  }
}

void BoundRotary::rotate(std::size_t position, std::initializer_list<Runs> all) const {
  const bool is_adjacent = pairs_ == Rotary::Pairs::adjacent;
  const std::size_t gap = is_adjacent ? 1 : frequencies_.size();
  for (std::size_t i = 0; i < frequencies_.size(); ++i) {
    const float angle = static_cast<float>(position) * frequencies_[i];
    const float cos = magnitude_ * std::cos(angle);
    const float sin = magnitude_ * std::sin(angle);
    for (const auto& [values, stride] : all) {
      for (std::size_t at = is_adjacent ? 2 * i : i; at < values.size(); at += stride) {
        const float low = values[at];
        values[at] = low * cos - values[at + gap] * sin;
        values[at + gap] = low * sin + values[at + gap] * cos;
      }
    }
  }
}

}  // namespace waste::model
