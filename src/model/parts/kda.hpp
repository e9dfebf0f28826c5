#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "model/parts/norm.hpp"
#include "model/step.hpp"

namespace waste::model {

class Scope;

/// KDA: linear attention by the delta rule, with a decay for each channel. A head's state is a square matrix.
struct Kda {
  std::string scope = "self_attn";
  std::size_t heads = 0;
  std::size_t head_width = 0;
  std::size_t taps = 0;
  float decay_lower_bound = 0;  ///< negative for the bounded decay; else the decay is a softplus
  bool full_rank_decay = false;
  bool full_rank_gate = false;
  Norm norm;  ///< of each head's output

  std::unique_ptr<Block> declare(const Scope& layer) const;
};

}  // namespace waste::model
