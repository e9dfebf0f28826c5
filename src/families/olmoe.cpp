// OLMoE: queries and keys are normalised across all heads, and may be clipped.

#include "families/decoder.hpp"

namespace waste::families {

ModelSpec olmoe(const Config& c) {
  const Norm norm = rms_norm(c, 1e-5F);
  GroupedHeads heads = grouped_heads(c);
  heads.query_key_norm = {GroupedHeads::QueryKeyNorm::Span::all_heads, norm};
  heads.clip = c.positive("clip_qkv", 0);
  c.require("use_qk_norm", "true");
  const Attention attention = biased_attention(c, heads, rotary(c, heads.width));
  const Mixture mixture{.router = softmax_router(c, c.flag("norm_topk_prob")),
                        .experts = {.inner = c.count("intermediate_size", 1), .layouts = usual_expert_layouts()}};

  ModelSpec model = decoder(c, norm);
  for (std::size_t layer = 0; layer < layer_count(c); ++layer) model.add_layer(norm, attention, mixture);
  return model;
}

}  // namespace waste::families
