#pragma once

#include <vector>

#include "families/decoder.hpp"
#include "families/qwen3/delta_net.hpp"

namespace waste::families {

/// Whether each layer has a dense block in place of experts.
std::vector<bool> qwen3_dense_layers(const Config& c);

// The parts of Qwen3-Next and its successors.
DeltaNet qwen_delta_net(const Config& c, DeltaNet::Inputs inputs);
Attention qwen_gated_attention(const Config& c, Norm norm);
Mixture qwen_mixture(const Config& c, bool renormalise);

}  // namespace waste::families
