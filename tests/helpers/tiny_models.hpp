#pragma once
// Small noise models of every family. Link waste_synth. In each, a byte's token is its value, and 258 ends a turn.

#include <array>
#include <filesystem>
#include <string_view>

#include "convert/synth/synth.hpp"
#include "tests/helpers/files.hpp"

namespace waste::test {

/// A dense layer, then three of 8 experts with 2 chosen; layer 2 is latent attention and the others KDA.
inline constexpr std::string_view tiny_kimi_linear = R"({
  "model_type": "kimi_linear", "architectures": ["KimiLinearForCausalLM"],
  "num_hidden_layers": 4, "hidden_size": 128, "vocab_size": 272, "rms_norm_eps": 1e-5,
  "bos_token_id": 256, "eos_token_id": 258, "hidden_act": "silu",
  "linear_attn_config": {"kda_layers": [1, 2, 4], "full_attn_layers": [3], "num_heads": 2, "head_dim": 32,
                         "short_conv_kernel_size": 4},
  "num_attention_heads": 4, "kv_lora_rank": 32, "qk_nope_head_dim": 16, "qk_rope_head_dim": 8, "v_head_dim": 16,
  "first_k_dense_replace": 1, "intermediate_size": 192, "moe_intermediate_size": 64, "num_experts": 8,
  "num_experts_per_token": 2, "num_shared_experts": 1, "moe_renormalize": true, "routed_scaling_factor": 2.446})";

/// Nested as K3's is, without the vision tower. A dense layer, then four of 12 experts with 4 chosen.
inline constexpr std::string_view tiny_k3 = R"({
  "model_type": "kimi_k3", "architectures": ["KimiK3ForConditionalGeneration"], "eos_token_id": 258,
  "text_config": {
    "model_type": "kimi_linear", "architectures": ["KimiLinearForCausalLM"],
    "num_hidden_layers": 5, "hidden_size": 160, "vocab_size": 272, "rms_norm_eps": 1e-5,
    "bos_token_id": 256, "eos_token_id": 258, "attn_res_block_size": 2,
    "hidden_act": "situ", "activation_situ_beta": 4.0, "activation_situ_linear_beta": 25.0,
    "linear_attn_config": {"kda_layers": [1, 2, 4], "full_attn_layers": [3, 5], "num_heads": 2, "head_dim": 32,
                           "short_conv_kernel_size": 4, "use_full_rank_gate": true, "gate_lower_bound": -5.0},
    "num_attention_heads": 4, "kv_lora_rank": 32, "q_lora_rank": 48, "qk_nope_head_dim": 16, "qk_rope_head_dim": 8,
    "v_head_dim": 16, "mla_use_output_gate": true,
    "first_k_dense_replace": 1, "intermediate_size": 192, "moe_intermediate_size": 64,
    "routed_expert_hidden_size": 96, "latent_moe_use_norm": true, "num_experts": 12, "num_experts_per_token": 4,
    "num_shared_experts": 2, "moe_renormalize": true, "routed_scaling_factor": 1.0}})";

/// Three layers of 8 experts with 3 chosen, and a head tied to the embedding.
inline constexpr std::string_view tiny_granite_moe = R"({
  "model_type": "granitemoe", "num_hidden_layers": 3, "hidden_size": 96, "vocab_size": 272, "rms_norm_eps": 1e-6,
  "eos_token_id": 258, "tie_word_embeddings": true, "num_attention_heads": 6, "num_key_value_heads": 2,
  "rope_theta": 10000.0, "attention_multiplier": 0.25, "embedding_multiplier": 4.0, "residual_multiplier": 0.8,
  "logits_scaling": 1.5, "intermediate_size": 64, "num_local_experts": 8, "num_experts_per_tok": 3})";

/// Three layers of 8 experts with 2 chosen.
inline constexpr std::string_view tiny_olmoe = R"({
  "model_type": "olmoe", "num_hidden_layers": 3, "hidden_size": 64, "vocab_size": 272, "rms_norm_eps": 1e-5,
  "eos_token_id": 258, "num_attention_heads": 4, "num_key_value_heads": 4, "rope_theta": 10000.0,
  "intermediate_size": 96, "num_experts": 8, "num_experts_per_tok": 2, "norm_topk_prob": false})";

/// Four layers, of which layer 1 is dense; the others have 8 experts with 2 chosen.
inline constexpr std::string_view tiny_qwen3_moe = R"({
  "model_type": "qwen3_moe", "num_hidden_layers": 4, "hidden_size": 64, "vocab_size": 272, "rms_norm_eps": 1e-6,
  "eos_token_id": 258, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 32, "rope_theta": 1000000.0,
  "intermediate_size": 128, "mlp_only_layers": [1], "moe_intermediate_size": 32, "num_experts": 8,
  "num_experts_per_tok": 2, "norm_topk_prob": true})";

inline constexpr std::array tiny_configs{tiny_kimi_linear, tiny_k3, tiny_granite_moe, tiny_olmoe, tiny_qwen3_moe};

/// A noise container in a temporary directory, removed on destruction.
class TinyModel {
 public:
  explicit TinyModel(std::string_view config = tiny_kimi_linear, const synth::SynthOptions& options = {}) {
    synth::synthesise(config, "config.json", path_, options);
  }
  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  TempDir parent_;
  std::filesystem::path path_ = parent_ / "tiny.waste";
};

}  // namespace waste::test
