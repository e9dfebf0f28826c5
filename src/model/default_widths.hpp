#pragma once

#include <cstddef>
#include <cstdint>

#include "model/inventory.hpp"

namespace waste::model {

/// Bits per weight.
struct Widths {
  std::size_t experts = 0;
  std::size_t trunk = 0;

  bool operator==(const Widths&) const = default;
};

/// Of the text model, experts included.
inline std::uint64_t count_weights(const Inventory& inventory) {
  const RoutedExperts experts = inventory.experts();
  std::uint64_t weights =
      std::uint64_t{3} * inventory.banks.size() * experts.count * experts.width * experts.intermediate;
  for (const TensorNeed& need : inventory.trunk) {
    std::uint64_t elements = 1;
    for (const std::size_t size : need.shape) elements *= size;
    weights += elements;
  }
  return weights;
}

/// What `convert` chooses. A small model loses most to each bit, and its bits cost least. At 5 and 8, Granite's 1.3
/// billion weights stay within 3% in perplexity even without calibration, which is worth most of a bit more.
constexpr Widths default_widths(std::uint64_t weights) {
  constexpr std::uint64_t billion = 1'000'000'000;
  if (weights < billion) return {8, 8};
  if (weights < 4 * billion) return {5, 8};
  if (weights < 40 * billion) return {4, 8};
  return {3, 4};
}

}  // namespace waste::model
