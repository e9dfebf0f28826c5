#include "kernels/dense.hpp"

#include "kernels/simd/neon/extensions.hpp"
#include "kernels/simd/neon/simd.hpp"
// After the vector wrapper.
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/trunk/float_trunk.hpp"

namespace waste::kernels::neon {

DenseKernels dense_kernels() {
  // Without SDOT an integer instruction multiplies no more 16-bit pairs than a float one does.
  static constexpr generic::FloatTrunk<Simd> trunk;
  static constexpr generic::FloatKernelsOn<Simd> floats;
  if (has_fast_i8mm()) return {i8mm_trunk(), floats};
  return {has_neon_dot_product() ? dot_product_trunk() : trunk, floats};
}

}  // namespace waste::kernels::neon
