#pragma once
// What a config says of how its checkpoint stores the weights. A container's no longer depend on these keys.

#include "kernels/experts/expert_format.hpp"
#include "model/config.hpp"
#include "support/quantization.hpp"

namespace waste::model {

/// Of a flat config. Throws, naming the method, unless the weights are plain floats, FP8, INT4 groups or MXFP4.
Quantization read_quantization(const Config& config);

/// The format in which the config says that its experts are published, for when there is no checkpoint to look at.
kernels::ExpertFormat stated_expert_format(const Config& config);

}  // namespace waste::model
