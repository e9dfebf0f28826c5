// DeepSeek V3, R1 and V3.1: rotated latent attention, and experts chosen within the best groups. V3.2 adds an indexer.

#include "families/deepseek/deepseek_parts.hpp"

namespace waste::families {
namespace {

Rotary v3_rotary(const Config& c) { return rotary(c, c.count("qk_rope_head_dim", 2, widest_head)); }

ModelSpec v3_with(const Config& c, const Attention& attention) {
  return dense_then_sparse(c, rms_norm(c, 1e-6F), attention, biased_mixture(c, {.groups = {8, 4}, .scale = 2.5F}), 3);
}

}  // namespace

ModelSpec deepseek_v3(const Config& c) { return v3_with(c, rotated_latent_attention(c, v3_rotary(c), 1536)); }

ModelSpec deepseek_v32(const Config& c) {
  // The indexer rotates in halves, though attention does not.
  return v3_with(c, indexed_latent_attention(c, v3_rotary(c), 1536, 64));
}

}  // namespace waste::families
