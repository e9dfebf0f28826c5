#include "kernels/dense.hpp"

#include "kernels/simd/portable/simd.hpp"
// After the vector wrapper.
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/trunk/float_trunk.hpp"

namespace waste::kernels::portable {

DenseKernels dense_kernels() {
  static constexpr generic::FloatTrunk<Simd> trunk;
  static constexpr generic::FloatKernelsOn<Simd> floats;
  return {trunk, floats};
}

}  // namespace waste::kernels::portable
