#include "kernels/rotation/rotation.hpp"

#include "kernels/simd/portable/simd.hpp"
// After the vector wrapper.
#include "kernels/rotation/hadamard.hpp"

void waste::kernels::portable::rotate(std::span<const float> x, float* y) { generic::Hadamard<Simd>::rotate(x, y); }
