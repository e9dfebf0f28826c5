#include "kernels/experts/expert_codecs.hpp"
#include "kernels/experts/tuned_codec.hpp"
#include "kernels/simd/neon/ints.hpp"

// The generic kernels come last.
#include "kernels/experts/simd_codec.hpp"

namespace waste::kernels::neon {

std::unique_ptr<ExpertCodec> make_codec(const ExpertFormat& format) { return generic::make_codec<Ints>(format); }

}  // namespace waste::kernels::neon
