#include "kernels/rotation/rotation.hpp"

#include "kernels/simd/avx2/simd.hpp"

WASTE_AVX2_BEGIN
#include "kernels/rotation/hadamard.hpp"
WASTE_TARGET_END

void waste::kernels::avx2::rotate(std::span<const float> x, float* y) { generic::Hadamard<Simd>::rotate(x, y); }
