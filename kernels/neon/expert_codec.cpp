#include "kernels/expert_codecs.hpp"
#include "kernels/neon/ints.hpp"
#include "kernels/tuned_codec.hpp"

// The generic kernels come last.
#include "kernels/generic/expert_codec.hpp"

namespace waste::kernels::neon {

std::unique_ptr<ExpertCodec> make_codec(const ExpertFormat& format) { return generic::make_codec<Ints>(format); }

}  // namespace waste::kernels::neon
