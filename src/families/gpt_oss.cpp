// gpt-oss: windows on alternate layers, sinks, YaRN, and biases on attention, the router and every expert.

#include "families/decoder.hpp"

namespace waste::families {

ModelSpec gpt_oss(const Config& c) {
  const Norm norm = rms_norm(c, 1e-5F);
  GroupedHeads heads = head_sizes(c, 64);
  Rotary rotation = rotary(c, heads.width, {.theta = 150000});
  if (!c.has("rope_scaling") && !c.has("rope_parameters")) {
    rotation = with_yarn(rotation, {.factor = 32, .original_length = 4096, .truncate = false});
  }
  const std::size_t window = c.count("sliding_window", 1, Config::max_width, 128);

  // Not the SiLU that hidden_act names.
  const kernels::Activation activation{.kind = kernels::Activation::Kind::clamped_inputs,
                                       .limit = c.positive("swiglu_limit", 7),
                                       .slope = c.positive("swiglu_alpha", 1.702F)};
  Mixture mixture{.router = softmax_router(c, true),
                  .experts = {.inner = c.count("intermediate_size", 1),
                              .activation = activation,
                              .layouts = {interleaved("experts.gate_up_proj", "experts.down_proj")},
                              .gate_up_biases = "experts.gate_up_proj_bias",
                              .down_biases = "experts.down_proj_bias"}};
  mixture.router.name = "router";
  mixture.router.logit_bias = true;

  ModelSpec model = decoder(c, norm);
  for (const bool is_full : full_attention_layers(c, "sliding_attention", 2)) {
    heads.window = is_full ? 0 : window;
    Attention attention = biased_attention(c, heads, rotation, true);
    attention.sinks = true;
    model.add_layer(norm, attention, mixture);
  }
  return model;
}

}  // namespace waste::families
