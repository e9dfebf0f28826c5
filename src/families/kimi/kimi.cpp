// Kimi-Linear and Kimi K3: KDA with some layers of latent attention, and no rotation. Keys, never the model's name,
// select the mathematics that tells the two apart.

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "container/manifest.hpp"
#include "families/decoder.hpp"
#include "families/kimi/attention_residuals.hpp"
#include "families/kimi/tower/tower.hpp"
#include "families/kimi/vocabulary.hpp"
#include "model/parts/kda.hpp"

namespace waste::families {
namespace {

void require_kimi_constants(const Config& c) {
  c.require("mla_use_nope", "true");
  c.require("moe_router_activation_func", R"("sigmoid")");
  c.require("scoring_func", R"("sigmoid")");
  for (const char* key : {"num_expert_group", "topk_group", "moe_layer_freq"}) c.require(key, "1");
  c.require("num_key_value_heads", std::to_string(c.count("num_attention_heads", 1, most_heads)));
  c.require("tie_word_embeddings", "false");
  // Nothing is rotated, and there is one group of experts.
  c.ignore({"rope_scaling", "rope_parameters", "partial_rotary_factor", "rope_interleave", "topk_method"});
  // Read wherever a layer has experts.
  c.ignore({"num_shared_experts", "n_shared_experts", "routed_scaling_factor"});
}

std::string kimi_label(const Config& c) {
  const Config outer = c.child("_outer");
  const std::string type = outer.text("model_type", "kimi_k3");
  if (type != "kimi_k3" && type != "kimi_linear") outer.refuse_key("model_type");
  const std::vector<std::string> listed = (outer.has("architectures") ? outer : c).texts("architectures");
  if (listed.empty() || listed[0].find("KimiLinear") != std::string::npos) return "kimi-linear";
  if (listed[0].find("KimiK3") != std::string::npos) return "kimi-k3";
  if (!c.has("model_type")) c.refuse(fmt::format("model_type is missing, and architectures names {:.60}", listed[0]));
  return listed[0];
}

kernels::Activation kimi_activation(const Config& c) {
  if (c.text("hidden_act") != "situ") {
    c.require("hidden_act", R"("silu")");
    return {};
  }
  return {kernels::Activation::Kind::situ, c.positive("activation_situ_beta", 1),
          std::max(0.0F, c.number("activation_situ_linear_beta", 0))};
}

/// Moonshot keeps the sizes in linear_attn_config, and a config that transformers made has its own keys.
Kda kimi_kda(const Config& c, Norm norm) {
  const Config linear = c.child("linear_attn_config");
  const auto size = [&](const char* published, const char* saved, std::size_t most, std::size_t fallback) {
    return !linear.has(published) && c.has(saved) ? c.count(saved, 1, most)
                                                  : linear.count(published, 1, most, fallback);
  };
  Kda kda{.heads = size("num_heads", "linear_num_heads", most_heads, 0),
          .head_width = size("head_dim", "linear_head_dim", most_heads, 0),
          .taps = size("short_conv_kernel_size", "linear_conv_kernel_dim", 64, 4),
          .decay_lower_bound = linear.number("gate_lower_bound", 0),
          .full_rank_gate = linear.flag("use_full_rank_gate"),
          .norm = norm};
  linear.product(kda.heads, kda.head_width);
  return kda;
}

std::vector<bool> kimi_kda_layers(const Config& c) {
  if (!c.has("linear_attn_config") && c.has("layer_types")) {
    return marked_layers(c, "layer_types", "full_attention", "linear_attention");
  }
  const std::set<std::size_t> listed = c.child("linear_attn_config").count_set("kda_layers");  // counted from 1
  std::vector<bool> is_kda(layer_count(c));
  for (std::size_t layer = 0; layer < is_kda.size(); ++layer) is_kda[layer] = listed.contains(layer + 1);
  return is_kda;
}

std::vector<bool> kimi_sparse_layers(const Config& c) {
  if (!c.has("first_k_dense_replace") && c.has("mlp_layer_types")) {
    return marked_layers(c, "mlp_layer_types", "dense", "sparse");
  }
  std::vector<bool> is_sparse(c.count("first_k_dense_replace", 0, layer_count(c)));
  is_sparse.resize(layer_count(c), true);
  return is_sparse;
}

/// transformers calls both kinds of feed-forward block mlp, and saves both as block_sparse_moe.
void respell_kimi(ModelSpec& model) {
  for (const char* part : {"experts", "gate", "shared_experts"}) {
    model.respellings.push_back({fmt::format(".mlp.{}.", part), fmt::format(".block_sparse_moe.{}.", part)});
  }
  for (const char* part : {"gate_proj", "up_proj", "down_proj"}) {
    model.respellings.push_back({fmt::format(".block_sparse_moe.{}.", part), fmt::format(".mlp.{}.", part)});
  }
  respell_kda(model);
}

Attention kimi_attention(const Config& c, Norm norm) {
  return {.heads = latent_heads(c, norm),
          .gate = c.flag("mla_use_output_gate") ? Attention::Gate::projected : Attention::Gate::none};
}

Mixture kimi_mixture(const Config& c, std::size_t count, Norm norm, kernels::Activation activation) {
  const std::size_t top_k = c.count("num_experts_per_token", 1, std::min(count, most_chosen_experts));
  const std::size_t inner = c.count("moe_intermediate_size", 1);
  const std::size_t shared = c.count("num_shared_experts", 0, 64);
  // transformers' names for the same keys.
  c.require("num_experts_per_tok", std::to_string(top_k));
  c.require("n_shared_experts", std::to_string(shared));
  c.flag("norm_topk_prob");

  Mixture mixture{.scope = "block_sparse_moe",
                  .router = {.count = count,
                             .top_k = top_k,
                             .scores = Router::Scores::sigmoid,
                             .choice_bias = "gate.e_score_correction_bias",
                             .renormalise = c.flag("moe_renormalize") && top_k > 1,
                             .scale = c.number("routed_scaling_factor", 1)},
                  .experts = {inner, activation, numbered_expert_layouts()}};
  if (shared > 0) mixture.shared = GatedMlp{"shared_experts", shared * inner, activation};
  mixture.latent_width = c.count("routed_expert_hidden_size", 0);
  if (mixture.latent_width > 0 && c.flag("latent_moe_use_norm")) mixture.experts.norm_name = "routed_expert_norm";
  mixture.experts.norm = norm;
  return mixture;
}

}  // namespace

ModelSpec kimi(const Config& c) {
  require_kimi_constants(c);
  const Norm norm = rms_norm(c, 1e-5F);
  const kernels::Activation activation = kimi_activation(c);
  const std::vector<bool> is_kda = kimi_kda_layers(c);
  const std::vector<bool> is_sparse = kimi_sparse_layers(c);
  const std::size_t layers = layer_count(c);
  const std::size_t experts =
      c.count(c.has("num_experts") ? "num_experts" : "n_routed_experts", 0, container::max_experts);

  ModelSpec model = decoder(c, norm);
  model.architecture = kimi_label(c);
  model.head.tied = false;
  model.norms_first = true;
  model.ranked_vocabulary = model.architecture == "kimi-k3" ? k3_vocabulary() : kimi_linear_vocabulary();
  respell_kimi(model);
  model.tower = &k3::tower_kind;
  std::erase(model.end_tokens, std::size_t{0});  // WASTE's way to say that there is none
  if (const std::size_t block = c.count("attn_res_block_size", 0, layers); block > 0) {
    model.residual = AttentionResiduals{block, norm};
  }
  for (std::size_t layer = 0; layer < layers; ++layer) {
    model.add_layer(norm, is_kda[layer] ? Part(kimi_kda(c, norm)) : kimi_attention(c, norm),
                    experts > 0 && is_sparse[layer]
                        ? Part(kimi_mixture(c, experts, norm, activation))
                        : GatedMlp{.inner = c.count("intermediate_size", 1), .activation = activation});
  }
  return model;
}

}  // namespace waste::families
