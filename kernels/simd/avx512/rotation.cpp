#include "kernels/rotation/rotation.hpp"

#include "kernels/simd/avx512/simd.hpp"

WASTE_AVX512_BEGIN
#include "kernels/rotation/hadamard.hpp"
WASTE_TARGET_END

void waste::kernels::avx512::rotate(std::span<const float> x, float* y) { generic::Hadamard<Simd>::rotate(x, y); }
