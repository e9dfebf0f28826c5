#pragma once

#include <vector>

#include "families/decoder.hpp"

namespace waste::families {

/// Whether each layer has a dense block in place of experts.
std::vector<bool> qwen3_dense_layers(const Config& c);

}  // namespace waste::families
