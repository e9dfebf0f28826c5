#pragma once

#include <memory>
#include <optional>
#include <string>

#include "model/any_spec.hpp"
#include "model/parts/grouped_heads.hpp"
#include "model/parts/indexer.hpp"
#include "model/parts/latent_heads.hpp"
#include "model/parts/rotary.hpp"

namespace waste::model {

/// Causal softmax attention: heads × rotation × indexer × sinks × gate.
struct Attention {
  enum class Gate {
    none,
    projected,  ///< the sigmoid of g_proj · x multiplies the heads' outputs
    each_head,  ///< the same, with one value for each head
  };

  std::string scope = "self_attn";
  AnySpec<Projection> heads;  ///< GroupedHeads or LatentHeads
  Rotary rotary;
  std::optional<float> score_scale;  ///< none: 1 / √(a query's width)
  Gate gate = Gate::none;
  bool sinks = false;  ///< each head has a learned score that takes part in its softmax and has no value
  bool output_bias = false;
  std::optional<Indexer> indexer;  ///< of positions or blocks, for heads without a window

  std::unique_ptr<Block> declare(const Scope& layer) const;
};

}  // namespace waste::model
