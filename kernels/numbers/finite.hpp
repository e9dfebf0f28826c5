#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "kernels/numbers/number_type.hpp"

namespace waste::kernels {

/// Whether any value of an array of T has every bit of `mask` set.
template <class T>
bool any_has_bits(std::span<const std::byte> values, T mask) {
  T largest = 0;
  for (std::size_t at = 0; at + sizeof(T) <= values.size(); at += sizeof(T)) {
    T value = 0;
    std::memcpy(&value, values.data() + at, sizeof(T));
    largest = std::max<T>(largest, value & mask);
  }
  return largest == mask;
}

inline bool all_finite(NumberType type, std::span<const std::byte> values) {
  if (type == NumberType::f32) return !any_has_bits<std::uint32_t>(values, 0x7F800000);
  if (type == NumberType::fp8) return !any_has_bits<std::uint8_t>(values, 0x7F);
  return !any_has_bits<std::uint16_t>(values, type == NumberType::f16 ? 0x7C00 : 0x7F80);
}

}  // namespace waste::kernels
