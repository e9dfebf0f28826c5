#pragma once
// Trunk products in integers: weights are exact, and activations have 16 bits with a scale per group.
//
// An instruction set supplies them as a class `Dot`:
//   Simd, Ints             its vectors of f32 and of 32-bit lanes
//   lane_weights           weights that one lane multiplies at once: 2 of 16 bits, or 4 of 8 bits
//   load_codes<bits>       one vector of a group's codes, with 4 weights (Q8G) or 8 in each lane
//   plane<bits>            every n-th weight of those, widened to fill the lanes, and still biased
//   Operand                activations for a plane, from load_operand, or one lane's in all from splat_operand
//   in_register            keeps Ints or an Operand from being loaded again for each use
//   Sum                    an accumulator, from sum_in_every_lane, read by to_float
//   add_products           Sum + the products of a plane and an Operand, lane by lane
//   zip                    interleaves the lanes of two vectors
//   matmul_vectors, matmul_tokens   the register tile
// and optionally, for IntegerPanel: winograd_tokens, winograd_is_faster, add_words and subtract.

namespace waste::kernels::generic {

inline constexpr std::size_t integer_group = 128;
inline constexpr std::size_t packed_group_bytes = 2 * integer_group;
/// In a row; the scales of a few rows must fit in the scratch.
inline constexpr std::size_t max_integer_groups = 2048;

/// Where weights are bytes an activation is 256 · high + low, both signed, and a group has its high bytes first.
inline constexpr std::size_t low_bytes_offset = integer_group;

/// What a group of packed activations needs beside its integers.
struct GroupFactors {
  float scale;
  std::int32_t bias;                   ///< cancels the bias of the weights' codes
  std::uint32_t activation_pairs = 0;  ///< see IntegerPanel
};

/// A token is packed as its groups' integers, then their factors. Within a group the activations are ordered by plane,
/// so that the stored weights never need shuffling.
template <class Dot, int bits>
struct IntegerLayout {
  static constexpr std::size_t lane_codes = bits == 8 ? 4 : 8;
  static constexpr std::size_t planes = lane_codes / Dot::lane_weights;
  /// Lanes, and vectors, in a group of codes or in one of its planes.
  static constexpr std::size_t plane_lanes = integer_group / lane_codes;
  static constexpr std::size_t parts = plane_lanes / Dot::Simd::lanes;
  static constexpr std::size_t code_bytes = integer_group * bits / 8;
  static constexpr std::int32_t code_bias = bits == 8 ? 0 : 1 << (bits - 1);

  /// An odd number of cache lines, which spreads the tokens over the cache's sets.
  static std::size_t packed_bytes(std::size_t groups) {
    const std::size_t factor_bytes = round_up(groups, Dot::Simd::lanes) * sizeof(GroupFactors);
    return round_up(groups * packed_group_bytes + factor_bytes, cache_line) | cache_line;
  }

  /// Index of a lane among all the planes of a group; its activations start at 4 times that.
  static constexpr std::size_t lane_index(std::size_t plane, std::size_t part) {
    return plane * plane_lanes + part * Dot::Simd::lanes;
  }

  /// Writes the integers of group g, which may be cut short by the end of x.
  static GroupFactors pack(std::span<const float> x, std::size_t g, std::byte* packed) {
    const std::span<const float> rest = x.subspan(g * integer_group);
    if (rest.size() >= integer_group) return pack_group(rest.data(), packed + g * packed_group_bytes);
    float padded[integer_group] = {};
    std::copy(rest.begin(), rest.end(), padded);
    return pack_group(padded, packed + g * packed_group_bytes);
  }

 private:
  WASTE_INLINE static void store_activation(std::byte* group, std::size_t index, std::int16_t level) {
    if constexpr (Dot::lane_weights == 2) {
      std::memcpy(group + 2 * index, &level, sizeof level);
    } else {
      group[index] = static_cast<std::byte>((level + 128) >> 8);
      group[index + low_bytes_offset] = static_cast<std::byte>(level);
    }
  }

  /// A NaN or an infinity ends up in the scale, and so in every result.
  static GroupFactors pack_group(const float* __restrict x, std::byte* __restrict packed) {
    constexpr float top = 127 * 256 + 127;  // fits two signed bytes, and 16 bits even with a weight added
    constexpr float negligible = 1e-30F;
    std::int32_t largest_bits = 0;
    for (std::size_t i = 0; i < integer_group; ++i) {
      const std::int32_t magnitude = __builtin_bit_cast(std::int32_t, x[i]) & 0x7FFFFFFF;
      largest_bits = magnitude > largest_bits ? magnitude : largest_bits;
    }
    const auto largest = std::bit_cast<float>(largest_bits);
    const float inverse = largest < negligible ? 0 : top / largest;

    std::int16_t levels[integer_group];
    for (std::size_t i = 0; i < integer_group; ++i) {
      // The addition rounds to an integer and leaves it in the lowest bits; unlike a cast it is defined for NaN.
      levels[i] = static_cast<std::int16_t>(__builtin_bit_cast(std::int32_t, x[i] * inverse + 0x1.8p23F));
    }
    std::int32_t sum = 0;
    for (const std::int16_t level : levels) sum += level;
    constexpr std::size_t plane_size = integer_group / planes;
    for (std::size_t i = 0; i < plane_size; ++i) {
      WASTE_UNROLL for (std::size_t p = 0; p < planes; ++p) {
        store_activation(packed, p * plane_size + i, levels[i * planes + p]);
      }
    }
    return {largest < negligible ? 0 : largest / top, -code_bias * sum};
  }
};

}  // namespace waste::kernels::generic
