#pragma once

#include "kernels/numbers/number_products.hpp"

namespace waste::kernels::generic {

/// Trunk rows as f32, for any group size. The loops of constant length are left to the compiler's vectoriser, for
/// the instruction set of `Simd`.
template <class Simd>
class Dequantiser {
 public:
  /// Columns first..first+out.width−1 of the first out.count rows.
  static void expand(const TrunkMatrix& w, std::size_t first, Rows out) {
    switch (w.row.format) {
      case TrunkFormat::q8g:
        return expand_rows<8>(w, first, out);
      case TrunkFormat::q4g:
        return expand_rows<4>(w, first, out);
      case TrunkFormat::q3g:
        return expand_rows<3>(w, first, out);
      default:
        return NumberProducts<Simd>::expand(w.numbers(), 0, first, out);
    }
  }

 private:
  static constexpr std::size_t block = 128;

  template <int bits>
  static void expand_rows(const TrunkMatrix& w, std::size_t first, Rows out) {
    const std::size_t group = w.row.group;
    const std::size_t code_bytes = w.row.code_bytes();
    const std::size_t groups = w.row.groups();
    const std::size_t first_group = first / group;
    const std::size_t end = first + out.width;
    for (std::size_t r = 0; r < out.count; ++r) {
      const auto* codes = reinterpret_cast<const std::uint8_t*>(w.codes) + r * code_bytes;
      float* weight = out[r].data();
      for (std::size_t g = first_group, c = first; c < end; ++g) {
        const float scale = load_half(w.scales, r * groups + g);
        const std::size_t stop = std::min(end, (g + 1) * group);
        for (; c % 8 == 0 && c + block <= stop; c += block, weight += block) {
          prefetch(codes + c / 8 * bits + stream_ahead_bytes, block / 8 * bits);
          expand_block<bits>(codes + c / 8 * bits, scale, weight);
        }
        for (; c < stop; ++c) *weight++ = scale * static_cast<float>(level<bits>(codes, c));
      }
    }
  }

  template <int bits>
  static int level(const std::uint8_t* codes, std::size_t c) {
    if constexpr (bits == 8) return static_cast<std::int8_t>(codes[c]);
    if constexpr (bits == 4) return ((codes[c / 2] >> (c % 2 * 4)) & 15) - 8;
    // A Q3G row ends in a spare byte.
    const int pair = codes[3 * c / 8] | codes[3 * c / 8 + 1] << 8;
    return ((pair >> (3 * c % 8)) & 7) - 4;
  }

  template <int bits>
  WASTE_INLINE static void expand_block(const std::uint8_t* codes, float scale, float* out) {
    std::int8_t levels[block];
    if constexpr (bits == 8) {
      std::memcpy(levels, codes, block);
    } else if constexpr (bits == 4) {
      for (std::size_t i = 0; i < block / 2; ++i) {
        levels[2 * i] = static_cast<std::int8_t>((codes[i] & 15) - 8);
        levels[2 * i + 1] = static_cast<std::int8_t>((codes[i] >> 4) - 8);
      }
    } else {
      for (std::size_t i = 0; i < block / 8; ++i) {
        std::uint32_t fields = 0;
        std::memcpy(&fields, codes + 3 * i, 4);
        const std::uint64_t bytes = spread_fields(fields);
        std::memcpy(levels + 8 * i, &bytes, 8);
      }
      for (std::int8_t& value : levels) value = static_cast<std::int8_t>(value - 4);
    }
    for (std::size_t i = 0; i < block; ++i) out[i] = scale * static_cast<float>(levels[i]);
  }

  /// Eight 3-bit fields, to a byte each.
  static std::uint64_t spread_fields(std::uint64_t x) {
    x = (x & 0xFFF) | (x & 0xFFF000) << 20;
    x = (x | x << 10) & 0x003F003F003F003F;
    return (x | x << 5) & 0x0707070707070707;
  }
};

}  // namespace waste::kernels::generic
