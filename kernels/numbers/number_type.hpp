#pragma once
// The floating-point types that checkpoints are published in.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

#include "kernels/half.hpp"

namespace waste::kernels {

/// fp8 is E4M3, which has no infinity.
enum class NumberType { f32, f16, bf16, fp8 };

constexpr std::size_t number_bytes(NumberType type) {
  if (type == NumberType::f32) return 4;
  return type == NumberType::fp8 ? 1 : 2;
}

/// An E4M3 number's fields, moved to their places in an f16, stand for the number over this, subnormals included.
inline constexpr float fp8_per_half = 256;

constexpr std::uint16_t fp8_as_half(std::byte code) {
  const auto bits = std::to_integer<unsigned>(code);
  return static_cast<std::uint16_t>((bits & 0x80U) << 8 | (bits & 0x7FU) << 7);
}

constexpr bool is_fp8_nan(std::byte code) { return (code & std::byte{0x7F}) == std::byte{0x7F}; }

/// Element `index` of a little-endian array at any alignment. Exact.
inline float load_number(NumberType type, const std::byte* array, std::size_t index) {
  if (type == NumberType::f16) return load_half(array, index);
  if (type == NumberType::fp8) {
    return is_fp8_nan(array[index]) ? std::numeric_limits<float>::quiet_NaN()
                                    : from_half(fp8_as_half(array[index])) * fp8_per_half;
  }
  if (type == NumberType::bf16) {
    std::uint16_t high = 0;
    std::memcpy(&high, array + 2 * index, 2);
    return std::bit_cast<float>(std::uint32_t{high} << 16);
  }
  float value = 0;
  std::memcpy(&value, array + 4 * index, 4);
  return value;
}

/// Stores a finite value, to nearest with ties to even, as any type but fp8.
inline void store_number(NumberType type, float value, std::byte* array, std::size_t index) {
  if (type == NumberType::f32) {
    std::memcpy(array + 4 * index, &value, 4);
    return;
  }
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint16_t narrow =
      type == NumberType::f16 ? to_half(value) : static_cast<std::uint16_t>((bits + 0x7FFFU + (bits >> 16 & 1U)) >> 16);
  std::memcpy(array + 2 * index, &narrow, 2);
}

/// A view of a row-major matrix of numbers, at any alignment. With fp8, each group of rows and columns is multiplied by
/// an f32 scale; the last groups may be partial.
struct NumberMatrix {
  NumberType type = NumberType::f32;
  std::size_t cols = 0;
  const std::byte* codes = nullptr;
  const std::byte* scales = nullptr;
  std::size_t group_rows = 1;
  std::size_t group_cols = 1;

  const std::byte* row_codes(std::size_t row) const { return codes + row * cols * number_bytes(type); }
  const std::byte* row_scales(std::size_t row) const {
    return scales + row / group_rows * ((cols + group_cols - 1) / group_cols) * sizeof(float);
  }
};

}  // namespace waste::kernels
