#pragma once
// The TrunkKernels and FloatKernels of each instruction set. Only those that the build has are defined.

#include "kernels/float_kernels.hpp"
#include "kernels/trunk/trunk_kernels.hpp"

namespace waste::kernels {

struct DenseKernels {
  const TrunkKernels& trunk;
  const FloatKernels& floats;
};

namespace portable {
DenseKernels dense_kernels();
}
namespace avx2 {
DenseKernels dense_kernels();
}
namespace avx512 {
DenseKernels dense_kernels();
}
namespace neon {
DenseKernels dense_kernels();
}

}  // namespace waste::kernels
