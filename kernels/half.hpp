#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace waste::kernels {

/// IEEE binary16 to f32, exact, subnormals included.
inline float from_half(std::uint16_t half) {
  const std::uint32_t sign = (half & 0x8000U) << 16;
  const std::uint32_t rest = half & 0x7FFFU;
  if (rest >= 0x7C00U) return std::bit_cast<float>(sign | 0x7F800000U | (rest << 13));
  if (rest >= 0x0400U) return std::bit_cast<float>(sign | ((rest << 13) + (112U << 23)));
  return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(static_cast<float>(rest) * 0x1p-24F));
}

/// f32 to IEEE binary16, to nearest with ties to even; too large a value becomes infinity.
inline std::uint16_t to_half(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t sign = (bits >> 16) & 0x8000U;
  const std::uint32_t rest = bits & 0x7FFFFFFFU;
  std::uint32_t half = 0;
  if (rest > 0x7F800000U) {
    half = 0x7E00U;
  } else if (rest >= 0x47800000U) {
    half = 0x7C00U;
  } else if (rest < 0x38800000U) {
    // Adding 0.5 makes the hardware round to a multiple of 2^-24, the subnormal step.
    half = std::bit_cast<std::uint32_t>(std::bit_cast<float>(rest) + 0.5F) - 0x3F000000U;
  } else {
    half = (rest - (112U << 23) + 0x0FFFU + ((rest >> 13) & 1U)) >> 13;
  }
  return static_cast<std::uint16_t>(sign | half);
}

/// Element `index` of a little-endian f16 array at any alignment.
inline float load_half(const std::byte* array, std::size_t index) {
  std::uint16_t half = 0;
  std::memcpy(&half, array + 2 * index, 2);
  return from_half(half);
}

}  // namespace waste::kernels
