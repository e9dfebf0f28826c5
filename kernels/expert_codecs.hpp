#pragma once
// The codecs of each instruction set, among which make_expert_codec() chooses.

#include <memory>

#include "kernels/expert_codec.hpp"

namespace waste::kernels {

/// Takes every format, and computes in f32.
namespace portable {
std::unique_ptr<ExpertCodec> make_codec(const ExpertFormat& format);
}

}  // namespace waste::kernels
