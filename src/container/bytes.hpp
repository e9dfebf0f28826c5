#pragma once
// Little-endian fields at any alignment.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace waste::container {

static_assert(std::endian::native == std::endian::little, "containers are read and written in place");

/// An unsigned field of a header.
template <class T>
struct Field {
  std::size_t offset = 0;

  T get(std::span<const std::byte> bytes) const {
    T value = 0;
    std::memcpy(&value, bytes.data() + offset, sizeof value);
    return value;
  }
  void set(std::span<std::byte> bytes, std::uint64_t value) const {
    const auto narrow = static_cast<T>(value);
    std::memcpy(bytes.data() + offset, &narrow, sizeof narrow);
  }
};

/// Whether any value of an array of T has every bit of `mask` set.
template <class T>
bool any_has_bits(std::span<const std::byte> values, T mask) {
  T largest = 0;
  for (std::size_t at = 0; at + sizeof(T) <= values.size(); at += sizeof(T)) {
    largest = std::max<T>(largest, Field<T>{at}.get(values) & mask);
  }
  return largest == mask;
}

inline bool halves_are_finite(std::span<const std::byte> values) {
  return !any_has_bits<std::uint16_t>(values, 0x7C00);
}
inline bool floats_are_finite(std::span<const std::byte> values) {
  return !any_has_bits<std::uint32_t>(values, 0x7F800000);
}

}  // namespace waste::container
