// Gemma 4: five windowed layers to one global layer of wider heads, norms after sublayers as well as before them, and
// a dense block beside the experts.

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "families/decoder.hpp"
#include "families/gemma/normed.hpp"

namespace waste::families {
namespace {

constexpr kernels::Activation gemma_activation{kernels::Activation::Kind::gelu};

void require_gemma_constants(const Config& c) {
  c.require("hidden_activation", R"("gelu_pytorch_tanh")");
  if (c.count("hidden_size_per_layer_input", 0, Config::max_width, 256) != 0)
    c.refuse_key("hidden_size_per_layer_input");
  c.require("use_bidirectional_attention", R"("vision")");
  c.require("rope_scaling", "{}");
}

/// Google names the global layers' sizes, and transformers lists them by layer, with zeros before the number.
void resize_heads(const Config& c, std::size_t layer, bool is_global, GroupedHeads& heads) {
  if (c.has("per_layer_config")) {
    const Config all = c.child("per_layer_config");
    std::string key = std::to_string(layer);
    while (!all.has(key) && key.size() < 4) key.insert(key.begin(), '0');
    const Config own = all.child(key);
    heads.width = own.count("head_dim", 2, widest_head, heads.width);
    heads.key_heads = own.count("num_key_value_heads", 1, heads.heads, heads.key_heads);
    for (const std::string& other : own.unread()) own.refuse_key(other);
  } else if (is_global) {
    heads.width = c.count("global_head_dim", 2, widest_head, 512);
    if (heads.values_are_keys) heads.key_heads = c.count("num_global_key_value_heads", 1, heads.heads, heads.key_heads);
  }
  if (heads.heads % heads.key_heads != 0) c.refuse("a layer's key heads do not divide num_attention_heads");
}

Rotary gemma_rotary(const Config& c, bool is_global, std::size_t width) {
  const Config kinds = c.child("rope_parameters");
  const char* kind = is_global ? "full_attention" : "sliding_attention";
  if (kinds.has(kind)) return rotary_from(c, kinds.child(kind), width, {.theta = is_global ? 1e6F : 1e4F});
  if (c.has("rope_parameters")) kinds.refuse_key(kind);
  if (width % 2 != 0) c.refuse("head_dim is odd");
  if (!is_global) return {width, 1e4F};
  Rotary quarter{.width = width, .theta = 1e6F, .rates = std::vector<float>(width / 2)};
  std::fill_n(quarter.rates.begin(), width / 8, 1.0F);
  return quarter;
}

Attention gemma_attention(const Config& c, Norm norm, std::size_t layer, bool is_global) {
  GroupedHeads heads = head_sizes(c, 256);
  const std::size_t window = c.count("sliding_window", 1, Config::max_width, 512);
  heads.window = is_global ? 0 : window;
  heads.values_are_keys = is_global && c.flag("attention_k_eq_v");
  heads.query_key_norm = {GroupedHeads::QueryKeyNorm::Span::each_head, norm};
  heads.value_norm = norm;
  resize_heads(c, layer, is_global, heads);
  Attention attention = biased_attention(c, heads, gemma_rotary(c, is_global, heads.width));
  attention.score_scale = 1;
  return attention;
}

/// The dense block, the router and the experts each have a norm of the same input: one norm, and three weights.
SublayerSpec gemma_mixture(const Config& c, Norm norm) {
  Mixture mixture{.scope = "",
                  .router = softmax_router(c, true, "top_k_experts"),
                  .experts = {.inner = c.count("moe_intermediate_size", 1),
                              .activation = gemma_activation,
                              .layouts = usual_expert_layouts(),
                              .input_factors = "pre_feedforward_layernorm_2.weight",
                              .norm_name = "post_feedforward_layernorm_2",
                              .norm = norm}};
  mixture.router.name = "router.proj";
  mixture.router.input_factors = "router.scale";
  mixture.router.logit_scale = 1 / std::sqrt(static_cast<float>(c.count("hidden_size", 1)));
  mixture.router.expert_factors = "router.per_expert_scale";
  mixture.shared = Normed{GatedMlp{.inner = c.count("intermediate_size", 1), .activation = gemma_activation},
                          "post_feedforward_layernorm_1", norm, "pre_feedforward_layernorm.weight"};
  return {"", norm, Normed{mixture, "post_feedforward_layernorm", norm}};
}

SublayerSpec gemma_dense(const Config& c, Norm norm) {
  return {"pre_feedforward_layernorm", norm,
          Normed{sliced_block(c, gemma_activation), "post_feedforward_layernorm", norm}};
}

}  // namespace

ModelSpec gemma4(const Config& c) {
  require_gemma_constants(c);
  const Norm norm = rms_norm(c, 1e-6F);
  const SublayerSpec feed_forward = c.flag("enable_moe_block") ? gemma_mixture(c, norm) : gemma_dense(c, norm);
  std::vector<bool> is_global = full_attention_layers(c, "sliding_attention", 6);
  is_global.back() = true;

  ModelSpec model = decoder(c, norm, true);
  model.embedding.scale = std::sqrt(static_cast<float>(model.hidden));
  model.residual = PlainResidual{.layer_factor = "layer_scalar"};
  model.head.cap = c.positive("final_logit_softcapping", 0);
  model.other_media = {"vision_tower", "embed_vision", "audio_tower", "embed_audio"};
  for (std::size_t layer = 0; layer < is_global.size(); ++layer) {
    const Normed attention{gemma_attention(c, norm, layer, is_global[layer]), "post_attention_layernorm", norm};
    model.layers.push_back({{"input_layernorm", norm, attention}, feed_forward});
  }
  return model;
}

}  // namespace waste::families
