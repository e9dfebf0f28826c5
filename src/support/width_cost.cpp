#include "support/width_cost.hpp"

#include <fmt/format.h>

#include <cmath>

namespace waste {

// Scaled from the measurement at 3 and 4 bits in docs/converting.md, of which the trunk has about a fifth. The loss
// follows the squared error of the weights, which each bit divides by 3.4 in the experts and by 4 in the trunk.
std::string describe_width_cost(std::size_t expert_bits, std::size_t trunk_bits) {
  constexpr double measured = 0.13;
  const double experts = expert_bits == 0 ? 0 : 0.8 * std::pow(3.4, 3 - static_cast<double>(expert_bits));
  const double trunk = trunk_bits > 8 ? 0 : 0.2 * std::pow(4, 4 - static_cast<double>(trunk_bits));
  const double divergence = measured * (experts + trunk);
  if (divergence < 0.002) return "next to nothing";
  return fmt::format(
      "a mean KL of roughly {:.2g} on prose in a model of a billion weights, and a third of that for "
      "each further bit",
      divergence);
}

}  // namespace waste
