#include "kernels/rotation/rotation.hpp"

#include <algorithm>
#include <bit>

namespace waste::kernels {

Rotation rotation_kernel([[maybe_unused]] Isa isa) {
#ifdef WASTE_HAS_AVX2
  if (isa == Isa::avx2) return avx2::rotate;
#endif
#ifdef WASTE_HAS_AVX512
  if (isa == Isa::avx512) return avx512::rotate;
#endif
#ifdef WASTE_HAS_NEON
  if (isa == Isa::neon) return neon::rotate;
#endif
  return portable::rotate;
}

// The transform and the signs are each their own inverse.
void undo_rotation(std::span<float> x) {
  while (!x.empty()) {
    const std::span<float> block = x.first(std::min(rotation_block, std::bit_floor(x.size())));
    for (std::size_t i = 0; i < block.size(); ++i) block[i] *= rotation_signs[i];
    portable::rotate(block, block.data());
    for (std::size_t i = 0; i < block.size(); ++i) block[i] *= rotation_signs[i];
    x = x.subspan(block.size());
  }
}

}  // namespace waste::kernels
