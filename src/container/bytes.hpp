#pragma once
// Little-endian fields at any alignment.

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

}  // namespace waste::container
