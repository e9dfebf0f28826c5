#pragma once

#include <memory>
#include <optional>
#include <string>

#include "model/any_spec.hpp"
#include "model/parts/grouped_heads.hpp"
#include "model/parts/latent_heads.hpp"
#include "model/parts/rotary.hpp"

namespace waste::model {

/// Causal softmax attention: heads × rotation × gate.
struct Attention {
  enum class Gate {
    none,
    projected,  ///< the sigmoid of g_proj · x multiplies the heads' outputs
  };

  std::string scope = "self_attn";
  AnySpec<Projection> heads;  ///< GroupedHeads or LatentHeads
  Rotary rotary;
  std::optional<float> score_scale;  ///< none: 1 / √(a query's width)
  Gate gate = Gate::none;

  std::unique_ptr<Block> declare(const Scope& layer) const;
};

}  // namespace waste::model
