#include "kernels/dense.hpp"

#include "kernels/portable/simd.hpp"
// After the vector wrapper.
#include "kernels/generic/float_kernels.hpp"
#include "kernels/generic/float_trunk.hpp"

namespace waste::kernels::portable {

DenseKernels dense_kernels() {
  static constexpr generic::FloatTrunk<Simd> trunk;
  static constexpr generic::FloatKernelsOn<Simd> floats;
  return {trunk, floats};
}

}  // namespace waste::kernels::portable
