#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "model/parts/norm.hpp"
#include "model/step.hpp"

namespace waste::families {

/// Gated DeltaNet: KDA's recurrence with one decay for each value head, and a gate on the output. Each key head
/// serves consecutive value heads.
struct DeltaNet {
  struct Heads {
    std::size_t count = 0;
    std::size_t width = 0;
  };
  enum class Inputs {
    plain,        ///< in_proj_qkv, in_proj_z, in_proj_b and in_proj_a
    by_key_head,  ///< in_proj_qkvz and in_proj_ba, each with all of one key head's rows before the next one's
  };

  std::string scope = "linear_attn";
  Heads keys;
  Heads values;
  std::size_t taps = 0;
  Inputs inputs = Inputs::plain;
  model::Norm norm;           ///< of each head's output
  bool sigmoid_gate = false;  ///< rather than SiLU

  std::unique_ptr<model::Block> declare(const model::Scope& layer) const;
};

}  // namespace waste::families
