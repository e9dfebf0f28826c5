// Kimi-Linear and Kimi K3. Keys, never the model's name, select the features that tell them apart.

#include <fmt/format.h>

#include <algorithm>

#include "model/families/families.hpp"
#include "model/gated_mlp.hpp"
#include "model/kda.hpp"
#include "model/latent_attention.hpp"

namespace waste::model {
namespace {

void require_kimi_constants(const Config& config, std::size_t heads) {
  config.require("mla_use_nope", "true");
  config.require("moe_router_activation_func", R"("sigmoid")");
  config.require("num_expert_group", "1");
  config.require("topk_group", "1");
  config.require("moe_layer_freq", "1");
  config.require("num_key_value_heads", std::to_string(heads));
  config.require("tie_word_embeddings", "false");
  config.require("scoring_func", R"("sigmoid")");
  // Nothing is rotated, and there is one group of experts.
  config.ignore({"rope_scaling", "rope_parameters", "partial_rotary_factor", "rope_interleave", "topk_method"});
}

std::string kimi_label(const Config& config) {
  const Config outer = config.child("_outer");
  if (const std::string type = outer.text("model_type", "kimi_k3"); type != "kimi_k3" && type != "kimi_linear") {
    outer.refuse_key("model_type");
  }
  const Config& naming = outer.has("architectures") ? outer : config;
  const std::vector<std::string> listed = naming.texts("architectures");
  const std::string declared = listed.empty() ? "" : listed.front();
  if (!config.has("model_type") && !declared.empty() && !declared.starts_with("KimiK3For") &&
      !declared.starts_with("KimiLinear")) {
    config.refuse(fmt::format("model_type is missing, and architectures names {:.60}", declared));
  }
  if (declared.find("KimiK3") != std::string::npos) return "kimi-k3";
  return declared.empty() || declared.find("KimiLinear") != std::string::npos ? "kimi-linear" : declared;
}

kernels::Activation kimi_activation(const Config& config) {
  if (config.text("hidden_act") != "situ") {
    config.require("hidden_act", R"("silu")");
    return {};
  }
  return {kernels::Activation::Kind::situ, config.positive("activation_situ_beta", 1),
          std::max(0.0F, config.number("activation_situ_linear_beta", 0))};
}

KdaShape kda_shape(const Config& linear, const Model& model) {
  const KdaShape shape{.hidden = model.hidden,
                       .heads = linear.count("num_heads", 1, most_heads),
                       .head_width = linear.count("head_dim", 1, most_heads),
                       .taps = linear.count("short_conv_kernel_size", 1, 64, 4),
                       .decay_lower_bound = linear.number("gate_lower_bound", 0),
                       .full_rank_gate = linear.flag("use_full_rank_gate"),
                       .epsilon = model.epsilon};
  linear.product(shape.heads, shape.head_width);
  return shape;
}

LatentAttentionShape latent_attention_shape(const Config& config, std::size_t heads, const Model& model) {
  const std::size_t shared_width = config.count("qk_rope_head_dim", 0, widest_head - 1);
  const LatentAttentionShape shape{.hidden = model.hidden,
                                   .heads = heads,
                                   .key_width = config.count("qk_nope_head_dim", shared_width == 0 ? 1 : 0),
                                   .shared_width = shared_width,
                                   .value_width = config.count("v_head_dim", 1),
                                   .latent_width = config.count("kv_lora_rank", 1, widest_head - shared_width),
                                   .query_rank = config.count("q_lora_rank", 0),
                                   .gated = config.flag("mla_use_output_gate"),
                                   .epsilon = model.epsilon};
  config.product(heads, shape.key_width + std::max(shared_width, shape.value_width));
  return shape;
}

void describe_kimi_experts(const Config& config, Model& model) {
  RoutedExperts& experts = model.experts;
  experts.activation = kimi_activation(config);
  experts.count = config.count(config.has("num_experts") ? "num_experts" : "n_routed_experts", 0, most_experts);
  if (experts.count == 0) return config.ignore({"num_shared_experts", "routed_scaling_factor"});
  config.number("routed_scaling_factor", 1);
  config.count("num_shared_experts", 0, 64);
  config.flag("norm_topk_prob");
  experts.top_k = config.count("num_experts_per_token", 1, std::min(experts.count, most_chosen_experts));
  config.require("num_experts_per_tok", std::to_string(experts.top_k));
  experts.intermediate = config.count("moe_intermediate_size", 1);
  const std::size_t latent_width = config.count("routed_expert_hidden_size", 0);
  experts.width = latent_width > 0 ? latent_width : model.hidden;
  experts.sources = separate_experts(experts, "block_sparse_moe.experts.", {"w1.weight", "w3.weight", "w2.weight"});
}

void add_kimi_mixture(const Config& config, std::size_t layer, const Inlet& inlet, const Vector& norm, Model& model) {
  Weights& weights = model.weights;
  const RoutedExperts& experts = model.experts;
  const std::string scope = layer_scope(layer) + "block_sparse_moe.";
  const Router router{
      .matrix = &weights.matrix(scope + "gate.weight", experts.count, model.hidden, Matrix::Access::any_time,
                                TensorRole::router),
      .bias = &weights.vector({.name = scope + "gate.e_score_correction_bias", .shape = {experts.count}}),
      .scoring = Router::Scoring::sigmoid,
      .renormalise = config.flag("moe_renormalize") && experts.top_k > 1,
      .scale = config.number("routed_scaling_factor", 1)};

  config.require("n_shared_experts", std::to_string(config.count("num_shared_experts", 0, 64)));
  std::unique_ptr<Block> shared;
  if (const std::size_t count = config.count("num_shared_experts", 0, 64); count > 0) {
    shared = std::make_unique<GatedMlp>(model.hidden, count * experts.intermediate, experts.activation,
                                        scope + "shared_experts.", weights);
  }
  ExpertLatent latent{.epsilon = model.epsilon};
  if (config.count("routed_expert_hidden_size", 0) > 0) {
    latent.down = &weights.matrix(scope + "routed_expert_down_proj.weight", experts.width, model.hidden);
    if (config.flag("latent_moe_use_norm"))
      latent.norm = &weights.norm(scope + "routed_expert_norm.weight", experts.width);
    latent.up = &weights.matrix(scope + "routed_expert_up_proj.weight", model.hidden, experts.width);
  }
  model.add_mixture(layer, inlet, norm, router, std::move(shared), latent);
}

}  // namespace

void assemble_kimi(const Config& config, Model& model) {
  const std::size_t heads = config.count("num_attention_heads", 1, most_heads);
  require_kimi_constants(config, heads);
  model.architecture = kimi_label(config);
  model.is_kimi = true;
  std::erase(model.end_tokens, std::size_t{0});
  describe_kimi_experts(config, model);

  Weights& weights = model.weights;
  const Config linear = config.child("linear_attn_config");
  const std::vector<std::size_t> kda_layers = linear.counts("kda_layers");  // counted from 1
  const std::size_t dense_layers = config.count("first_k_dense_replace", 0, model.layers);
  const std::size_t block_layers = config.count("attn_res_block_size", 0, model.layers);

  for (std::size_t layer = 0; layer < model.layers; ++layer) {
    const std::string scope = layer_scope(layer);
    Inlet to_mixer(weights.norm(scope + "input_layernorm.weight", model.hidden), model.epsilon);
    const Vector& norm = weights.norm(scope + "post_attention_layernorm.weight", model.hidden);
    Inlet to_feed_forward(norm, model.epsilon);
    if (block_layers > 0) {
      const bool starts_block = layer % block_layers == 0;
      to_mixer.mixing(scope + "self_attention_res", weights, model.finished_sums, starts_block);
      if (starts_block) ++model.finished_sums;
      to_feed_forward.mixing(scope + "mlp_res", weights, model.finished_sums);
    }

    if (std::ranges::count(kda_layers, layer + 1) > 0) {
      model.sublayers.push_back(
          {"kda", to_mixer,
           std::make_unique<Kda>(kda_shape(linear, model), scope + "self_attn.", weights, model.state)});
    } else {
      model.sublayers.push_back({"attention", to_mixer,
                                 std::make_unique<LatentAttention>(latent_attention_shape(config, heads, model),
                                                                   scope + "self_attn.", weights, model.state)});
    }

    if (model.experts.count > 0 && layer >= dense_layers) {
      add_kimi_mixture(config, layer, to_feed_forward, norm, model);
    } else {
      model.sublayers.push_back({"dense", to_feed_forward,
                                 std::make_unique<GatedMlp>(model.hidden, config.count("intermediate_size", 1),
                                                            model.experts.activation, scope + "mlp.", weights)});
    }
  }

  Inlet& outlet = model.add_head(false);
  if (block_layers > 0) outlet.mixing("model.output_attn_res", weights, model.finished_sums);
}

}  // namespace waste::model
