#include "kernels/experts/expert_codecs.hpp"
#include "kernels/experts/tuned_codec.hpp"
#include "kernels/simd/avx2/ints.hpp"

WASTE_AVX2_BEGIN
#include "kernels/experts/simd_codec.hpp"
WASTE_TARGET_END

namespace waste::kernels::avx2 {

std::unique_ptr<ExpertCodec> make_codec(const ExpertFormat& format) { return generic::make_codec<Ints>(format); }

}  // namespace waste::kernels::avx2
