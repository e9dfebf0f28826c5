#ifdef WASTE_ENCODER_X86

#include "convert/encoder/search.hpp"
#include "kernels/simd/avx2/simd.hpp"

WASTE_AVX2_BEGIN
#include "convert/encoder/search_lanes.hpp"
WASTE_TARGET_END

void waste::encoder::search_avx2(const SearchJob& job) { LaneSearch<kernels::avx2::Simd>(job).run(); }

#endif
