#include "kernels/dense.hpp"

namespace waste::kernels {
namespace {

DenseKernels dense_kernels_for([[maybe_unused]] Isa isa) {
#ifdef WASTE_HAS_AVX2
  if (isa == Isa::avx2) return avx2::dense_kernels();
#endif
#ifdef WASTE_HAS_AVX512
  if (isa == Isa::avx512) return avx512::dense_kernels();
#endif
#ifdef WASTE_HAS_NEON
  if (isa == Isa::neon) return neon::dense_kernels();
#endif
  return portable::dense_kernels();
}

}  // namespace

const TrunkKernels& trunk_kernels(Isa isa) { return dense_kernels_for(isa).trunk; }
const FloatKernels& float_kernels(Isa isa) { return dense_kernels_for(isa).floats; }

}  // namespace waste::kernels
