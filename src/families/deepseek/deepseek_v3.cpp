// DeepSeek V3, R1 and V3.1: rotated latent attention, and experts chosen within the best groups.

#include "families/deepseek/deepseek_parts.hpp"

namespace waste::families {

ModelSpec deepseek_v3(const Config& c) {
  const Attention attention = rotated_latent_attention(c, rotary(c, c.count("qk_rope_head_dim", 2, widest_head)), 1536);
  return dense_then_sparse(c, rms_norm(c, 1e-6F), attention, biased_mixture(c, {.groups = {8, 4}, .scale = 2.5F}), 3);
}

}  // namespace waste::families
