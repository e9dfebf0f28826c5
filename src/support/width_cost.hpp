#pragma once

#include <cstddef>
#include <string>

namespace waste {

/// A phrase on what a calibrated conversion loses at these widths. `expert_bits` is 0 for experts kept as published.
std::string describe_width_cost(std::size_t expert_bits, std::size_t trunk_bits);

}  // namespace waste
