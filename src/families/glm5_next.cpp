// GLM-5.3-Flash: bounded KDA, with some layers of unrotated latent attention over chosen pools, on mHC's streams.

#include "families/deepseek/deepseek_parts.hpp"
#include "families/deepseek/streams.hpp"
#include "model/parts/kda.hpp"

namespace waste::families {
namespace {

/// The publisher keeps the sizes in linear_attn_config, and transformers saves its own keys too.
Kda glm_kda(const Config& c, Norm norm) {
  const Config linear = c.child("linear_attn_config");
  const auto size = [&](const char* published, const char* saved, std::size_t most, std::size_t fallback) {
    return linear.count(published, 1, most, c.count(saved, 1, most, fallback));
  };
  const bool is_null =
      linear.is_null("gate_lower_bound") || (!linear.has("gate_lower_bound") && c.is_null("linear_lower_bound"));
  const bool is_bounded = !is_null || linear.flag("safe_gate", c.has("linear_attn_config"));
  const float bound = linear.number("gate_lower_bound", is_null ? -5 : c.number("linear_lower_bound", -5));
  if (bound >= 0) c.refuse("gate_lower_bound, or linear_lower_bound, must be negative");
  return {.heads = size("num_heads", "linear_num_heads", most_heads, 64),
          .head_width = size("head_dim", "linear_head_dim", widest_head, 128),
          .taps = size("short_conv_kernel_size", "linear_conv_kernel_dim", 64, 4),
          .decay_lower_bound = is_bounded ? bound : 0,
          .norm = norm};
}

Attention glm_pooled_attention(const Config& c, Norm norm) {
  c.require("qk_rope_head_dim", "0");
  for (const char* key : {"mla_use_nope", "index_kpool_compress", "index_kpool_always_select_tail"})
    c.require(key, "true");
  LatentHeads heads = latent_heads(c, norm, 1536);
  heads.biases = c.flag("attention_bias");
  Indexer indexer = latent_indexer(c, heads, {}, 32);
  indexer.keys.group = c.count("index_kpool", 1, most_pooled_positions, 16);
  indexer.keys.gate = "index_kpool_compress_gate";
  indexer.keys.gate_bias = "index_kpool_compress_ape";
  indexer.kept = kept_groups(c, "index_topk", 2048, indexer.keys.group);
  Attention attention{.heads = heads, .output_bias = heads.biases};
  attention.indexer = indexer;
  return attention;
}

}  // namespace

ModelSpec glm5_next(const Config& c) {
  c.require("mhc", "true");
  const Norm norm = rms_norm(c, 1e-5F);
  const Kda linear = glm_kda(c, norm);
  Attention attention = glm_pooled_attention(c, norm);
  const kernels::Activation activation = clamped_swiglu(c);
  Mixture mixture = biased_mixture(c, {.scale = 2.5F}, activation);
  mixture.experts.activation = activation;
  const std::vector<bool> attends = indexed_layers(c, 4);
  const std::vector<bool> shares = layers_sharing_choices(c);
  const std::vector<bool> is_sparse = sparse_layers(c, 3);

  ModelSpec model = decoder(c, norm);
  model.other_media = {"visual"};
  use_hyper_connections(c, norm, model);
  respell_kda(model);
  for (std::size_t layer = 0; layer < attends.size(); ++layer) {
    attention.indexer->is_shared = shares[layer];
    if (attends[layer] && shares[layer] && (layer == 0 || !attends[layer - 1])) c.refuse_key("indexer_types");
    model.add_layer(norm, attends[layer] ? Part(attention) : linear,
                    is_sparse[layer] ? Part(mixture)
                                     : GatedMlp{.inner = c.count("intermediate_size", 1), .activation = activation});
  }
  return model;
}

}  // namespace waste::families
