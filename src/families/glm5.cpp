// GLM-5 to 5.3: DeepSeek V3.2's parts. From 5.2, most layers repeat the choice of the last that has an indexer.

#include "families/deepseek/deepseek_parts.hpp"

namespace waste::families {

ModelSpec glm_moe_dsa(const Config& c) {
  Attention attention = indexed_latent_attention(c, rotary(c, c.count("qk_rope_head_dim", 2, widest_head)), 2048, 32);
  c.require("indexer_rope_interleave", "true");
  attention.indexer->keys.rotary.pairs = Rotary::Pairs::adjacent;
  ModelSpec model = dense_then_sparse(c, rms_norm(c, 1e-5F), attention, biased_mixture(c, {.scale = 2.5F}), 3);

  const std::vector<bool> shares = layers_sharing_choices(c);
  if (shares.front()) c.refuse("indexer_types begins with a shared layer, which has no choice to repeat");
  attention.indexer->is_shared = true;
  for (std::size_t layer = 0; layer < shares.size(); ++layer) {
    if (shares[layer]) model.layers[layer].front().part = attention;
  }
  return model;
}

}  // namespace waste::families
