#pragma once

#include <cmath>

#include "kernels/half.hpp"
#include "support/fail.hpp"

namespace waste::encoder {

/// The scale as f16 will hold it. Among subnormals, which are far apart, it is rounded away from zero so that no weight
/// falls outside the codes' range. Throws if the weights that it came from are too large or not finite.
inline float storable_scale(double scale) {
  if (!(std::abs(scale) <= 65504)) fail(ErrorCode::bad_file, "a weight is not finite, or too large to quantise");
  if (std::abs(scale) < 0x1p-14) scale = std::copysign(std::ceil(std::abs(scale) * 0x1p24), scale) * 0x1p-24;
  return kernels::from_half(kernels::to_half(static_cast<float>(scale)));
}

inline void store_scale(std::byte* scales, std::size_t index, float scale) {
  const std::uint16_t half = kernels::to_half(scale);
  std::memcpy(scales + 2 * index, &half, 2);
}

}  // namespace waste::encoder
