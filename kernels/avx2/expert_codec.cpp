#include "kernels/avx2/ints.hpp"
#include "kernels/expert_codecs.hpp"
#include "kernels/tuned_codec.hpp"

WASTE_AVX2_BEGIN
#include "kernels/generic/expert_codec.hpp"
WASTE_TARGET_END

namespace waste::kernels::avx2 {

std::unique_ptr<ExpertCodec> make_codec(const ExpertFormat& format) { return generic::make_codec<Ints>(format); }

}  // namespace waste::kernels::avx2
