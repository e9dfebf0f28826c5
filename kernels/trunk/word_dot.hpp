#pragma once

#include "kernels/trunk/integer_layout.hpp"

namespace waste::kernels::generic {

/// The part of a `Dot` (see integer_layout.hpp) that instruction sets share if they multiply pairs of 16-bit values.
/// `Vectors` names Simd and the compiler's vectors of the same size: Ints, UnsignedInts, Words and SignedWords.
template <class Vectors>
struct WordDot {
  using Simd = typename Vectors::Simd;
  using Ints = typename Vectors::Ints;
  using Operand = Ints;
  using Sum = Ints;
  static constexpr std::size_t lane_weights = 2;

  /// Each word of `codes` has two weights of 8 bits, or four narrower ones from its lowest bit up.
  template <int bits>
  static Ints plane(Ints codes, std::size_t p) {
    const auto words = reinterpret_cast<typename Vectors::Words>(codes);
    if constexpr (bits == 8) {
      return reinterpret_cast<Ints>(reinterpret_cast<typename Vectors::SignedWords>(p == 0 ? words << 8 : words) >> 8);
    } else {
      const auto shifted = words >> static_cast<std::uint16_t>(bits * p);
      return reinterpret_cast<Ints>(bits * (p + 1) == 16 ? shifted : shifted & ((1 << bits) - 1));
    }
  }

  /// Hides where a value came from. GCC would otherwise load it again for each use, or regroup a sum and spill its
  /// terms.
  WASTE_INLINE static Ints in_register(Ints lanes) {
#if !defined(__clang__) && !defined(WASTE_SIMDE)
    asm("" : "+v"(lanes));
#endif
    return lanes;
  }

  static Operand load_operand(const std::byte* p) {
    Ints lanes;
    std::memcpy(&lanes, p, sizeof lanes);
    return lanes;
  }
  static Operand splat_operand(const std::byte* p) {
    std::int32_t lane = 0;
    std::memcpy(&lane, p, sizeof lane);
    return sum_in_every_lane(lane);
  }

  /// Zen has four vector pipes of which two multiply. Intel's cores have two or three, and none to spare.
  static bool winograd_is_faster() { return __builtin_cpu_is("amd") != 0; }
  static Ints add_words(Ints a, Ints b) {
    using Words = typename Vectors::Words;
    return reinterpret_cast<Ints>(reinterpret_cast<Words>(a) + reinterpret_cast<Words>(b));
  }
  static Sum subtract(Sum a, Sum b) {
    using Wrapping = typename Vectors::UnsignedInts;
    return reinterpret_cast<Sum>(reinterpret_cast<Wrapping>(a) - reinterpret_cast<Wrapping>(b));
  }

  static Sum sum_in_every_lane(std::int32_t x) { return Sum{} + x; }
  static typename Simd::Vec to_float(Sum sum) { return __builtin_convertvector(sum, typename Simd::Vec); }
};

}  // namespace waste::kernels::generic
