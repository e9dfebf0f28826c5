// Granite's mixtures of experts: the usual decoder, with four multipliers.

#include "families/decoder.hpp"

namespace waste::families {

ModelSpec granite_moe(const Config& c) {
  const Norm norm = rms_norm(c, 1e-6F);
  const GroupedHeads heads = grouped_heads(c);
  Attention attention = biased_attention(c, heads, rotary(c, heads.width));
  attention.score_scale = c.positive("attention_multiplier", 1);
  Mixture mixture{.scope = "block_sparse_moe",
                  .router = softmax_router(c, true),
                  .experts = {.inner = c.count("intermediate_size", 1),
                              .layouts = {stacked("input_linear.weight", "output_linear.weight"),
                                          stacked("experts.gate_up_proj", "experts.down_proj")}}};
  mixture.router.name = "router.layer";

  ModelSpec model = decoder(c, norm);
  model.respellings = {{".router.weight", ".router.layer.weight"}};  // transformers' own name
  model.embedding.scale = c.positive("embedding_multiplier", 1);
  model.residual = PlainResidual{.scale = c.positive("residual_multiplier", 1)};
  model.head.scale = 1 / c.positive("logits_scaling", 1);
  for (std::size_t layer = 0; layer < layer_count(c); ++layer) model.add_layer(norm, attention, mixture);
  return model;
}

}  // namespace waste::families
