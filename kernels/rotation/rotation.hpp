#pragma once
// The rotation that a matrix's input gets if the matrix was encoded after its rows got the same. It spreads outliers
// over many columns and leaves every product as it was. docs/formats.md defines it.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/isa.hpp"

namespace waste::kernels {

/// A row is cut into blocks of this size, and what is left into ever smaller powers of two.
inline constexpr std::size_t rotation_block = 128;
/// A rotated row fits in the scratch of one thread.
inline constexpr std::size_t max_rotated_width = std::size_t{1} << 18;

/// What each value of a block is multiplied by before its Hadamard transform.
inline constexpr std::array<float, rotation_block> rotation_signs = [] {
  constexpr std::array<std::uint64_t, 2> negative{0x243F6A8885A308D3, 0x13198A2E03707344};  // the fraction of pi
  std::array<float, rotation_block> signs{};
  for (std::size_t i = 0; i < signs.size(); ++i) signs[i] = (negative[i / 64] >> (i % 64) & 1) != 0 ? -1.0F : 1.0F;
  return signs;
}();

/// Writes the rotation of x to y, which may be x. The bits are the same on every instruction set.
using Rotation = void (*)(std::span<const float> x, float* y);

/// `isa` must be supported.
Rotation rotation_kernel(Isa isa);

/// x, or if `rotate` is not null its rotation, in `scratch`.
inline std::span<const float> rotated_in(std::byte* scratch, Rotation rotate, std::span<const float> x) {
  if (rotate == nullptr) return x;
  rotate(x, reinterpret_cast<float*>(scratch));
  return {reinterpret_cast<const float*>(scratch), x.size()};
}

void undo_rotation(std::span<float> x);

namespace portable {
void rotate(std::span<const float> x, float* y);
}
namespace avx2 {
void rotate(std::span<const float> x, float* y);
}
namespace avx512 {
void rotate(std::span<const float> x, float* y);
}
namespace neon {
void rotate(std::span<const float> x, float* y);
}

}  // namespace waste::kernels
