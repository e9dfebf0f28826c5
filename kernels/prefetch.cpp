#include "kernels/simd/target.hpp"

#ifdef __x86_64__
const bool waste::kernels::streams_in_two_steps = (__builtin_cpu_init(), __builtin_cpu_is("intel") != 0);
#endif
