// MiMo-V2: windows with sinks in most layers, values narrower than keys, and DeepSeek's router with no shared expert.

#include "families/deepseek/deepseek_parts.hpp"

namespace waste::families {
namespace {

/// The publisher's keys for windowed layers begin with swa_.
GroupedHeads mimo_heads(const Config& c, bool is_windowed) {
  GroupedHeads heads = head_sizes(c, 192);
  heads.value_width = c.count("v_head_dim", 1, widest_head, 128);
  heads.value_scale = c.number("attention_value_scale", c.is_null("attention_value_scale") ? 1 : 0.707F);
  const std::string layout = c.text("attention_projection_layout", "split");
  if (layout != "split" && layout != "fused_qkv") c.refuse_key("attention_projection_layout");
  if (layout == "fused_qkv") heads.fused_shards = c.count("num_key_value_heads", 1, most_shards);
  if (!is_windowed) return heads;

  c.require("swa_num_attention_heads", std::to_string(heads.heads));
  c.require("swa_head_dim", std::to_string(heads.width));
  c.require("swa_v_head_dim", std::to_string(heads.value_width));
  heads.key_heads = c.count("swa_num_key_value_heads", 1, heads.heads, 2 * heads.key_heads);
  if (heads.heads % heads.key_heads != 0 || heads.key_heads % std::max<std::size_t>(1, heads.fused_shards) != 0) {
    c.refuse_key("swa_num_key_value_heads");
  }
  // The query's own position counts, as in the publisher's modelling code. transformers saves one more here.
  heads.window = c.count(c.has("sliding_window") ? "sliding_window" : "sliding_window_size", 1);
  return heads;
}

Attention mimo_attention(const Config& c, bool is_windowed) {
  const GroupedHeads heads = mimo_heads(c, is_windowed);
  const float theta = is_windowed ? c.positive("swa_rope_theta", 10000) : 5e6F;
  const Config parameters = c.child("rope_parameters");
  Rotary rotation;
  if (parameters.has("full_attention")) {
    const Config own = parameters.child(is_windowed ? "sliding_attention" : "full_attention");
    rotation = rotary_from(c, own, heads.width, {theta, 0.334F});
  } else {
    rotation = rotary(c, heads.width, {theta, 0.334F});
    if (!rotation.rates.empty()) c.refuse("rotary scaling is not supported for MiMo, unless it is given by layer type");
    if (is_windowed) rotation.theta = theta;
  }
  const bool sinks = c.flag(is_windowed ? "add_swa_attention_sink_bias" : "add_full_attention_sink_bias", is_windowed);
  return {.heads = heads, .rotary = rotation, .sinks = sinks};
}

}  // namespace

ModelSpec mimo_v2(const Config& c) {
  c.ignore({"sliding_window", "sliding_window_size", "attention_chunk_size"});
  c.require("n_shared_experts", "0");
  Norm norm = rms_norm(c, 1e-5F);
  norm.epsilon = c.positive("layernorm_epsilon", norm.epsilon);
  if (norm.epsilon >= 1) c.refuse_key("layernorm_epsilon");
  Mixture mixture = biased_mixture(c, {});
  mixture.shared.reset();

  std::vector<bool> windowed = flagged_layers(c, c, "hybrid_layer_pattern");
  if (c.has("layer_types")) windowed = marked_layers(c, "layer_types", "full_attention", "sliding_attention");
  for (std::size_t layer = windowed.size(); layer < layer_count(c); ++layer) {
    windowed.push_back(layer != 0 && (layer + 1) % 6 != 0);
  }
  std::vector<bool> sparse = flagged_layers(c, c, "moe_layer_freq");
  if (sparse.empty() || c.has("mlp_layer_types")) sparse = sparse_layers(c, 1);

  ModelSpec model = decoder(c, norm);
  model.respellings = {{".attention_sink_bias", ".sinks"}};
  model.other_media = {"visual", "audio_encoder", "speech_embeddings"};
  if (const std::size_t shards = mimo_heads(c, false).fused_shards) split_into_shards(model, "qkv_proj", shards);
  for (std::size_t layer = 0; layer < layer_count(c); ++layer) {
    const Attention attention = mimo_attention(c, windowed[layer]);
    model.add_layer(norm, attention,
                    sparse[layer] ? Part(mixture) : GatedMlp{.inner = c.count("intermediate_size", 1)});
  }
  return model;
}

}  // namespace waste::families
