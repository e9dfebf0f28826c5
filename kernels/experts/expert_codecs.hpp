#pragma once
// The codecs of each instruction set, among which make_expert_codec() chooses. The portable one takes every format
// and computes in f32. The others take mxfp4, and cells of 8 columns in blocks of 64 rows, and compute in 16 bits.

#include <memory>

#include "kernels/experts/expert_codec.hpp"

namespace waste::kernels {

namespace portable {
std::unique_ptr<ExpertCodec> make_codec(const ExpertFormat& format);
}
namespace avx2 {
std::unique_ptr<ExpertCodec> make_codec(const ExpertFormat& format);
}
namespace avx512 {
std::unique_ptr<ExpertCodec> make_codec(const ExpertFormat& format);
}
namespace neon {
std::unique_ptr<ExpertCodec> make_codec(const ExpertFormat& format);
}

}  // namespace waste::kernels
