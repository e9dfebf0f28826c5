#pragma once

namespace waste::kernels::generic {

/// A whole vector, or else its first n lanes.
template <class Simd, bool whole>
WASTE_INLINE typename Simd::Vec load_part(const void* p, std::size_t n) {
  return whole ? Simd::load(p) : Simd::load_first(p, n);
}

template <class Simd, bool whole>
WASTE_INLINE void store_part(void* p, typename Simd::Vec v, std::size_t n) {
  whole ? Simd::store(p, v) : Simd::store_first(p, v, n);
}

/// Widens `count` f16 values.
template <class Simd>
void widen_halves(const std::byte* halves, std::size_t count, float* out) {
  std::size_t i = 0;
  for (; i + Simd::lanes <= count; i += Simd::lanes) Simd::store(out + i, Simd::load_halves(halves + 2 * i));
  if (i == count) return;
  if (count >= Simd::lanes) {
    Simd::store(out + count - Simd::lanes, Simd::load_halves(halves + 2 * (count - Simd::lanes)));
  } else {
    for (; i < count; ++i) out[i] = load_half(halves, i);
  }
}

}  // namespace waste::kernels::generic
