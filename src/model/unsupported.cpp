#include "model/unsupported.hpp"

#include <algorithm>
#include <iterator>

namespace waste::model {
namespace {

/// A key, and as JSON the value at which it changes nothing; null if there is none.
struct Setting {
  std::string_view key;
  std::string_view neutral;
};

constexpr Setting mathematical_settings[]{
    // Positions
    {"partial_rotary_factor", "1"},
    {"rotary_pct", "1"},
    {"rope_pct", "1"},
    {"rotary_emb_fraction", "1"},
    {"rotary_dim", "null"},
    {"rotary_emb_base", "null"},
    {"rope_local_base_freq", "null"},
    {"rope_ratio", "1"},
    {"rope_scaling_factor", "1"},
    {"rotary_scaling_factor", "1"},
    {"rope_type", R"("default")"},
    {"rope_interleaved", "false"},
    {"rope_interleave", "false"},
    {"rope_traditional", "false"},
    {"no_rope_layers", "[]"},
    {"no_rope_layer_interval", "0"},
    {"position_embedding_type", R"("rope")"},
    {"alibi", "false"},
    {"use_alibi", "false"},
    {"use_dynamic_ntk", "false"},
    {"use_logn_attn", "false"},
    // Attention
    {"is_causal", "true"},
    {"use_bidirectional_attention", "false"},
    {"add_cross_attention", "false"},
    {"use_sliding_window", "false"},
    {"sliding_window", "null"},
    {"sliding_window_size", "null"},
    {"attention_chunk_size", "null"},
    {"dual_chunk_attention_config", "{}"},
    {"sparse_attention_config", "{}"},
    {"index_topk", "null"},
    {"clip_qkv", "null"},
    {"use_qk_norm", "false"},
    {"qk_layernorm", "false"},
    {"attn_output_gate", "false"},
    {"attn_logit_softcapping", "0"},
    {"output_gate_type", "null"},
    {"attention_multiplier", "null"},
    {"query_pre_attn_scalar", "null"},
    {"num_kv_shared_layers", "0"},
    // Biases
    {"attention_bias", "false"},
    {"attention_out_bias", "false"},
    {"qkv_bias", "false"},
    {"use_qkv_bias", "false"},
    {"mlp_bias", "false"},
    {"use_bias", "false"},
    {"bias", "false"},
    {"lm_head_bias", "false"},
    // Feed-forward blocks and routing
    {"hidden_act", R"("silu")"},
    {"hidden_activation", R"("silu")"},
    {"swiglu_limit", "0"},
    {"scoring_func", R"("softmax")"},
    {"score_function", R"("softmax")"},
    {"moe_router_activation_func", R"("softmax")"},
    {"topk_method", R"("greedy")"},
    {"n_group", "1"},
    {"num_expert_group", "1"},
    {"topk_group", "1"},
    {"routed_scaling_factor", "1"},
    {"use_routing_bias", "false"},
    {"moe_router_enable_expert_bias", "false"},
    {"n_shared_experts", "0"},
    {"num_shared_experts", "0"},
    {"shared_expert_intermediate_size", "0"},
    {"shared_intermediate_size", "0"},
    {"first_k_dense_replace", "0"},
    {"moe_layer_freq", "1"},
    {"decoder_sparse_step", "1"},
    {"mlp_only_layers", "[]"},
    // The residual stream and the head
    {"per_layer_config", "{}"},
    {"use_parallel_residual", "false"},
    {"parallel_attn", "false"},
    {"hc_mult", "1"},
    {"hidden_size_per_layer_input", "0"},
    {"embedding_multiplier", "1"},
    {"scale_emb", "1"},
    {"residual_multiplier", "1"},
    {"scale_depth", "null"},
    {"logits_scaling", "1"},
    {"logit_scale", "1"},
    {"final_logit_softcapping", "0"},
};

}  // namespace

void refuse_unread_settings(const Config& config) {
  for (const std::string& key : config.unread()) {
    const auto* setting = std::ranges::find(mathematical_settings, key, &Setting::key);
    if (setting == std::end(mathematical_settings)) continue;
    if (setting->neutral == "null") config.refuse_key(key);
    config.require(key, setting->neutral);
  }
}

}  // namespace waste::model
