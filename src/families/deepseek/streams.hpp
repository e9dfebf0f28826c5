#pragma once
// What DeepSeek V4 and GLM-5.3-Flash put around their parts.

#include <string>

#include "families/decoder.hpp"

namespace waste::families {

/// Gives the model mHC by hc_mult, hc_sinkhorn_iters and hc_eps, and accepts transformers' names for a layer's tensors.
/// The head reads the streams' mean, or the learned collapse of that name, such as model.hc_head.
void use_hyper_connections(const Config& c, Norm norm, ModelSpec& model, std::string collapse_name = {});

/// SiLU(gate) · up, with both first held to swiglu_limit.
kernels::Activation clamped_swiglu(const Config& c);

}  // namespace waste::families
