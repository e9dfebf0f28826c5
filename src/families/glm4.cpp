// GLM-4.5 to 4.7, with grouped attention of which half rotates, and GLM-4.7-Flash, with latent attention.

#include "families/deepseek/deepseek_parts.hpp"

namespace waste::families {

ModelSpec glm4_moe(const Config& c) {
  const Norm norm = rms_norm(c, 1e-5F);
  GroupedHeads heads = grouped_heads(c);
  heads.biases = c.flag("attention_bias");
  if (c.flag("use_qk_norm")) heads.query_key_norm = {GroupedHeads::QueryKeyNorm::Span::each_head, norm};
  const Attention attention{.heads = heads, .rotary = rotary(c, heads.width, {.fraction = 0.5F})};
  return dense_then_sparse(c, norm, attention, biased_mixture(c, {}), 1);
}

ModelSpec glm4_moe_lite(const Config& c) {
  const Attention attention = rotated_latent_attention(c, rotary(c, c.count("qk_rope_head_dim", 2, widest_head)), 768);
  return dense_then_sparse(c, rms_norm(c, 1e-5F), attention, biased_mixture(c, {.scale = 1.8F}), 1);
}

}  // namespace waste::families
