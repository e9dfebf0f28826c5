// Ling 3.0: bounded KDA, with some layers of rotated latent attention that gate each head, and DeepSeek's experts.

#include <fmt/format.h>

#include <vector>

#include "families/deepseek/deepseek_parts.hpp"
#include "model/parts/kda.hpp"

namespace waste::families {
namespace {

void require_ling_constants(const Config& c) {
  for (const char* key :
       {"use_qk_norm", "moe_router_enable_expert_bias", "no_kda_lora", "linear_silu", "rope_interleave"}) {
    c.require(key, "true");
  }
  for (const char* key :
       {"use_mla_nope", "use_kda_lora", "up_proj_norm", "use_nGPT", "value_norm", "scale_router_input"}) {
    c.require(key, "false");
  }
  c.require("gated_attention_proj_granularity_type", R"("head_wise")");
  c.require("group_norm_size", "1");
  c.require("num_kv_heads_for_linear_attn", "0");
}

/// transformers saves the linear_ keys, and then gives head_dim another meaning.
Kda ling_kda(const Config& c, Norm norm) {
  const auto size = [&](const char* saved, const char* published, std::size_t most, std::size_t fallback) {
    return c.count(c.has(saved) ? saved : published, 1, most, fallback);
  };
  const bool is_bounded = c.flag("kda_safe_gate", true);
  Kda kda{.scope = "attention",
          .heads = size("linear_num_heads", "num_attention_heads", most_heads, 0),
          .head_width = size("linear_head_dim", "head_dim", widest_head, 128),
          .taps = size("linear_conv_kernel_dim", "short_conv_kernel_size", 64, 4),
          .decay_lower_bound = is_bounded ? c.number("kda_lower_bound", -5) : 0,
          .full_rank_decay = true,
          .full_rank_gate = true,
          .norm = norm};
  if (is_bounded && kda.decay_lower_bound >= 0) c.refuse_key("kda_lower_bound");
  return kda;
}

Attention ling_attention(const Config& c) {
  const std::size_t width = c.count("qk_rope_head_dim", 2, widest_head);
  Attention attention = rotated_latent_attention(c, rotary(c, width, {.theta = 6e6F, .ignores_fraction = true}), 0);
  attention.scope = "attention";
  attention.gate = Attention::Gate::each_head;
  return attention;
}

std::vector<kernels::Activation> ling_activations(const Config& c, const char* limits_key) {
  const std::vector<float> limits = c.numbers(limits_key);
  std::vector<kernels::Activation> activations(layer_count(c));
  if (c.has(limits_key) && limits.size() != activations.size()) {
    c.refuse(fmt::format("{} must have a limit for each layer", limits_key));
  }
  for (std::size_t layer = 0; layer < limits.size(); ++layer) {
    if (limits[layer] < 0) c.refuse_key(limits_key);
    if (limits[layer] > 0)
      activations[layer] = {.kind = kernels::Activation::Kind::clamped_silu, .limit = limits[layer]};
  }
  return activations;
}

}  // namespace

ModelSpec ling3(const Config& c) {
  require_ling_constants(c);
  const Norm norm = rms_norm(c, 1e-6F);
  const Kda linear = ling_kda(c, norm);
  const Attention full = ling_attention(c);
  const auto is_full =
      full_attention_layers(c, "linear_attention", c.count("layer_group_size", 1, Config::max_width, 6));
  const auto is_sparse = sparse_layers(c, 2);
  const auto routed = ling_activations(c, "expert_swiglu_limit_list");
  const auto shared = ling_activations(c, "share_expert_swiglu_limit_list");

  ModelSpec model = decoder(c, norm);
  model.respellings = {{"model.word_embeddings.", "model.embed_tokens."},
                       {".self_attn.", ".attention."},
                       {".attention.dense.", ".attention.o_proj."},
                       {".gate.expert_bias", ".gate.e_score_correction_bias"}};
  respell_kda(model);
  for (std::size_t layer = 0; layer < is_full.size(); ++layer) {
    Mixture mixture = biased_mixture(c, {.groups = {8, 4}, .scale = 2.5F}, shared[layer]);
    mixture.experts.activation = routed[layer];
    model.add_layer(norm, is_full[layer] ? Part(full) : linear,
                    is_sparse[layer] ? Part(mixture) : GatedMlp{.inner = c.count("intermediate_size", 1)});
  }
  return model;
}

}  // namespace waste::families
