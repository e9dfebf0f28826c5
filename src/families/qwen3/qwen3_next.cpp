// Qwen3-Next, Qwen3.5 and 3.6: three layers of Gated DeltaNet to one of gated attention. Norms multiply by 1 + weight,
// except DeltaNet's own.

#include "families/qwen3/qwen3.hpp"

namespace waste::families {

DeltaNet qwen_delta_net(const Config& c, DeltaNet::Inputs inputs) {
  const DeltaNet linear{
      .keys = {c.count("linear_num_key_heads", 1, most_heads, 16), c.count("linear_key_head_dim", 1, widest_head, 128)},
      .values = {c.count("linear_num_value_heads", 1, most_heads, 32),
                 c.count("linear_value_head_dim", 1, widest_head, 128)},
      .taps = c.count("linear_conv_kernel_dim", 1, 64, 4),
      .inputs = inputs,
      .norm = rms_norm(c, 1e-6F)};
  if (linear.values.count % linear.keys.count != 0)
    c.refuse("linear_num_key_heads does not divide linear_num_value_heads");
  return linear;
}

Mixture qwen_mixture(const Config& c, bool renormalise) {
  Mixture mixture{.router = softmax_router(c, renormalise),
                  .experts = {.inner = c.count("moe_intermediate_size", 1), .layouts = usual_expert_layouts()}};
  mixture.shared = GatedMlp{.scope = "shared_expert",
                            .inner = c.count("shared_expert_intermediate_size", 1, Config::max_width, 512),
                            .weight = "shared_expert_gate"};
  return mixture;
}

Attention qwen_gated_attention(const Config& c, Norm norm) {
  GroupedHeads heads = head_sizes(c, 256);
  heads.query_key_norm = {GroupedHeads::QueryKeyNorm::Span::each_head, norm};
  heads.gate_beside_query = true;
  c.require("attn_output_gate", "true");
  c.require("use_qk_norm", "true");
  c.ignore({"sliding_window"});  // only use_sliding_window would turn it on
  // The three axes of mrope_section all count positions in text.
  return biased_attention(c, heads, rotary(c, heads.width, {.fraction = 0.25F}));
}

namespace {

ModelSpec qwen_hybrid(const Config& c, DeltaNet::Inputs inputs, const Mixture& mixture,
                      const std::vector<bool>& is_dense) {
  const DeltaNet linear = qwen_delta_net(c, inputs);
  if (c.text("output_gate_type") != "swish") c.require("output_gate_type", R"("silu")");
  const Norm norm{.epsilon = linear.norm.epsilon, .offset = 1};
  const Attention full = qwen_gated_attention(c, norm);
  const std::vector<bool> is_full =
      full_attention_layers(c, "linear_attention", c.count("full_attention_interval", 1, Config::max_width, 4));

  ModelSpec model = decoder(c, norm);
  model.other_media = {"visual"};
  for (std::size_t layer = 0; layer < is_full.size(); ++layer) {
    model.add_layer(norm, is_full[layer] ? Part(full) : linear,
                    is_dense[layer] ? Part(GatedMlp{.inner = c.count("intermediate_size", 1)}) : mixture);
  }
  return model;
}

}  // namespace

ModelSpec qwen3_next(const Config& c) {
  return qwen_hybrid(c, DeltaNet::Inputs::by_key_head, qwen_mixture(c, c.flag("norm_topk_prob", true)),
                     qwen3_dense_layers(c));
}

ModelSpec qwen3_5_moe(const Config& c) {
  c.require("norm_topk_prob", "true");
  return qwen_hybrid(c, DeltaNet::Inputs::plain, qwen_mixture(c, true), std::vector<bool>(layer_count(c)));
}

ModelSpec qwen3_5(const Config& c) {
  return qwen_hybrid(c, DeltaNet::Inputs::plain, sliced_block(c), std::vector<bool>(layer_count(c)));
}

}  // namespace waste::families
