#pragma once
// The 16-bit forms of activations and codebooks that the tuned expert codecs multiply, at twice the rate of f32.
//
// A position is 8 columns, held as four pairs; pair q has column q in its low half and column q + 4 in its high half.
// A chunk is 8 positions. Inputs have a scale per chunk, so that an outlier coarsens only its neighbours. The scales
// bound the norms of both sides, so by Cauchy–Schwarz no chunk's product overflows 32 bits, whatever the codes are.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/experts/expert_layout.hpp"

namespace waste::kernels {

inline constexpr std::size_t position_cols = 8;
inline constexpr std::size_t position_pairs = position_cols / 2;
inline constexpr std::size_t chunk_positions = 8;
inline constexpr std::size_t chunk_cols = chunk_positions * position_cols;

/// The columns of mxfp4 or int4 that fill a 16-byte segment. The tuned codecs need them to share a scale.
inline constexpr std::size_t four_bit_run = 32;
/// The value of each int4 code.
inline constexpr std::array<std::int8_t, 16> int4_values = {-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7};

/// The largest norm of a position's weights: what 16 bits hold, less room for rounding in every stage.
inline constexpr float largest_fixed_norm = 32700;

/// The layout of a table or a packed input: `chunk_bytes` for each chunk of columns, then an f32 scale for each.
struct Chunked {
  std::size_t chunks;
  std::size_t chunk_bytes;

  Chunked(std::size_t cols, std::size_t bytes) : chunks(whole_units(cols, chunk_cols)), chunk_bytes(bytes) {}
  std::size_t bytes() const { return round_up(scale_offset(chunks), cache_line); }
  std::size_t scale_offset(std::size_t chunk) const { return chunks * chunk_bytes + chunk * sizeof(float); }
  const float* scales(const std::byte* base) const { return reinterpret_cast<const float*>(base + scale_offset(0)); }
  float scale(const std::byte* base, std::size_t chunk) const { return scales(base)[chunk]; }
  float& scale(std::byte* base, std::size_t chunk) const {
    return *reinterpret_cast<float*>(base + scale_offset(chunk));
  }
};

inline std::span<const float> chunk_of(std::span<const float> x, std::size_t chunk) {
  return x.subspan(chunk * chunk_cols, std::min(chunk_cols, x.size() - chunk * chunk_cols));
}

inline Chunked packed_input(std::size_t cols) { return {cols, chunk_cols * sizeof(std::int16_t)}; }

/// Writes x as pairs in the layout of packed_input(). A chunk that holds NaN or infinity gets a scale that is not
/// finite.
void pack_input(std::span<const float> x, std::byte* packed);

/// The largest norm among consecutive positions. Never zero, and not finite if a value is not.
float largest_norm(std::span<const float> positions);

/// A bound on the norm of any sum of one entry from each of `stages` codebooks of equal size.
float largest_sum_norm(std::span<const float> books, std::size_t stages);

/// Writes positions, times `factor`, as pairs. The values must fit.
void round_to_pairs(std::span<const float> values, float factor, std::uint32_t* pairs);

}  // namespace waste::kernels
