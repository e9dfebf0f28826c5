#include "kernels/rotation/rotation.hpp"

#include "kernels/simd/neon/simd.hpp"
// After the vector wrapper.
#include "kernels/rotation/hadamard.hpp"

void waste::kernels::neon::rotate(std::span<const float> x, float* y) { generic::Hadamard<Simd>::rotate(x, y); }
