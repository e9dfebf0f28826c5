#pragma once
// Code for an instruction set sits between that set's WASTE_<ISA>_BEGIN and WASTE_TARGET_END, in its namespace.
// Every header that is not a template on `Simd` must be included before the region. Its inline functions then stay
// baseline code, so whichever copy the linker keeps runs on any processor; per-file -m flags would not ensure that.
// The templates on `Simd` are included inside a region, and may use only the headers listed here.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>
#include <type_traits>
#include <utility>

#include "kernels/attention/positions.hpp"
#include "kernels/float_kernels.hpp"
#include "kernels/half.hpp"
#include "kernels/rounding.hpp"
#include "kernels/rows.hpp"
#include "kernels/trunk/trunk_kernels.hpp"

#define WASTE_PRAGMA(text) _Pragma(#text)

#if defined(__clang__)
#define WASTE_TARGET_BEGIN(features) \
  WASTE_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define WASTE_TARGET_END WASTE_PRAGMA(clang attribute pop)
#else
#define WASTE_TARGET_BEGIN(features) WASTE_PRAGMA(GCC push_options) WASTE_PRAGMA(GCC target(features))
#define WASTE_TARGET_END WASTE_PRAGMA(GCC pop_options)
#endif

/// Unrolls a loop of constant length, so that the arrays it indexes live in registers.
#if defined(__clang__)
#define WASTE_UNROLL WASTE_PRAGMA(unroll)
#else
#define WASTE_UNROLL WASTE_PRAGMA(GCC unroll 32)
#endif

#define WASTE_INLINE [[gnu::always_inline]] inline

namespace waste::kernels {

inline constexpr std::size_t cache_line = 64;
inline constexpr std::array<float, 16> lane_numbers = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
/// How far ahead of a pass through RAM to prefetch.
inline constexpr std::size_t stream_ahead_bytes = 8192;

/// Sixteen bytes of a vector, as words.
using Segment = std::uint16_t __attribute__((vector_size(16)));

WASTE_INLINE Segment segment_at(const std::byte* p) {
  Segment segment;
  std::memcpy(&segment, p, sizeof segment);
  return segment;
}

/// Starts to load a range into the caches. It never faults, so the range may run past the end of a buffer.
WASTE_INLINE void prefetch(const void* start, std::size_t bytes) {
  for (std::size_t i = 0; i < bytes; i += cache_line) __builtin_prefetch(static_cast<const char*>(start) + i);
}

#ifdef __x86_64__
/// On Intel's cores a prefetch to the first-level cache holds one of its few buffers until RAM answers.
extern const bool streams_in_two_steps;
#else
inline constexpr bool streams_in_two_steps = false;
#endif

/// As prefetch(), for a pass through RAM that is about stream_ahead_bytes short of `ahead`.
template <std::size_t bytes>
WASTE_INLINE void prefetch_stream(const void* ahead) {
  constexpr std::size_t step_bytes = stream_ahead_bytes * 5 / 8;
  constexpr int to_second_level = 2;
  const auto* start = static_cast<const char*>(ahead);
  if (streams_in_two_steps) {
    WASTE_UNROLL for (std::size_t i = 0; i < bytes; i += cache_line) {
      __builtin_prefetch(start + i + step_bytes, 0, to_second_level);
    }
    start -= step_bytes;
  }
  WASTE_UNROLL for (std::size_t i = 0; i < bytes; i += cache_line) __builtin_prefetch(start + i);
}

}  // namespace waste::kernels
