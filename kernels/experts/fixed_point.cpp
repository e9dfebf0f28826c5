#include "kernels/experts/fixed_point.hpp"

#include "kernels/simd/portable/simd.hpp"

namespace waste::kernels {
namespace {

using Quad = portable::Simd;

/// Added under a square root, it keeps the reciprocal finite and covers the values whose squares underflow.
constexpr float least_square = 1e-35F;

Quad::Vec position_squares(const float* position) {
  const Quad::Vec low = Quad::load(position);
  const Quad::Vec high = Quad::load(position + position_pairs);
  return low * low + high * high;
}

}  // namespace

void round_to_pairs(std::span<const float> values, float factor, std::uint32_t* pairs) {
  using Words = std::uint32_t __attribute__((vector_size(16)));
  // Adding this leaves the nearest integer in the low bits, and unlike a cast is defined for every value.
  constexpr float rounder = 0x1.8p23F;
  for (std::size_t at = 0; at < values.size(); at += position_cols) {
    const auto low = reinterpret_cast<Words>(Quad::load(&values[at]) * factor + rounder);
    const auto high = reinterpret_cast<Words>(Quad::load(&values[at + position_pairs]) * factor + rounder);
    const Words both = (low & 0xFFFFU) | (high << 16);
    std::memcpy(pairs + at / 2, &both, sizeof(both));
  }
}

void pack_input(std::span<const float> x, std::byte* packed) {
  // A chunk of weights has a norm below √8 · 2^15, and the product of the two norms must stay below 2^31.
  constexpr float chunk_norm = 23000;
  const Chunked layout = packed_input(x.size());
  for (std::size_t chunk = 0; chunk < layout.chunks; ++chunk) {
    const std::span<const float> values = chunk_of(x, chunk);
    Quad::Vec squares = Quad::zero();
    for (std::size_t at = 0; at < values.size(); at += position_cols) squares += position_squares(&values[at]);
    const float scale = std::sqrt(Quad::sum(squares) + least_square) / chunk_norm;
    layout.scale(packed, chunk) = scale;
    round_to_pairs(values, 1 / scale, reinterpret_cast<std::uint32_t*>(packed + chunk * layout.chunk_bytes));
  }
}

float largest_norm(std::span<const float> positions) {
  float largest = 0;
  for (std::size_t at = 0; at < positions.size(); at += position_cols) {
    const float square = Quad::sum(position_squares(&positions[at]));
    if (std::isnan(square)) return square;
    largest = std::max(largest, square);
  }
  return std::sqrt(largest + least_square);
}

float largest_sum_norm(std::span<const float> books, std::size_t stages) {
  const std::size_t stage_values = books.size() / stages;
  float norm = 0;
  for (std::size_t stage = 0; stage < stages; ++stage)
    norm += largest_norm(books.subspan(stage * stage_values, stage_values));
  return norm;
}

}  // namespace waste::kernels
