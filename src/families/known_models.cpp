#include "families/known_models.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace waste::families {
namespace {

// tests/store/known_models_test.cpp holds each row's plan to that of the publisher's config.
// clang-format off
constexpr KnownModel known_releases[]{
    // layers, hidden, vocab, trained context, heads, key heads, experts, top k, expert inner
    {"smollm2-135m", "HuggingFaceTB/SmolLM2-135M-Instruct", "llama",
     {30, 576, 49152, 8192, 9, 3, 0, 0, 1536}, R"("tie_word_embeddings": true)", true},
    {"granite3.1-1b", "ibm-granite/granite-3.1-1b-a400m-instruct", "granitemoe",
     {24, 1024, 49155, 131072, 16, 8, 32, 8, 512}, R"("tie_word_embeddings": true)", true},
    {"ling-3.0-tiny", "inclusionAI/Ling-3.0-tiny", "bailing_hybrid",
     {24, 1536, 157184, 131072, 16, 16, 128, 8, 512},
     R"("layer_group_size": 4, "first_k_dense_replace": 1, "intermediate_size": 4608, "q_lora_rank": 256)"},
    {"gpt-oss-20b", "openai/gpt-oss-20b", "gpt_oss",
     {24, 2880, 201088, 131072, 64, 8, 32, 4, 2880}, R"("published_as": "mxfp4")"},
    {"gemma4-26b", "google/gemma-4-26B-A4B-it", "gemma4_text",
     {30, 2816, 262144, 262144, 16, 8, 128, 8, 704},
     R"("enable_moe_block": true, "top_k_experts": 8, "intermediate_size": 2112, "sliding_window": 1024,
        "attention_k_eq_v": true, "num_global_key_value_heads": 2, "hidden_size_per_layer_input": 0)"},
    {"glm-4.7-flash", "zai-org/GLM-4.7-Flash", "glm4_moe_lite",
     {47, 2048, 154880, 202752, 20, 20, 64, 4, 1536},
     R"("intermediate_size": 10240, "qk_nope_head_dim": 192, "v_head_dim": 256)"},
    {"qwen3-30b", "Qwen/Qwen3-30B-A3B", "qwen3_moe",
     {48, 2048, 151936, 40960, 32, 4, 128, 8, 768}, R"("head_dim": 128)"},
    {"qwen3.5-35b", "Qwen/Qwen3.5-35B-A3B", "qwen3_5_moe_text",
     {40, 2048, 248320, 262144, 16, 2, 256, 8, 512}, ""},
    {"qwen3.6-35b", "Qwen/Qwen3.6-35B-A3B", "qwen3_5_moe_text",
     {40, 2048, 248320, 262144, 16, 2, 256, 8, 512}, ""},
    {"mixtral-8x7b", "mistralai/Mixtral-8x7B-Instruct-v0.1", "mixtral",
     {32, 4096, 32000, 32768, 32, 8, 8, 2, 14336}, ""},
    {"kimi-linear-48b", "moonshotai/Kimi-Linear-48B-A3B-Instruct", "kimi_linear",
     {27, 2304, 163840, 1048576, 32, 32, 256, 8, 1024},
     R"("first_k_dense_replace": 1, "intermediate_size": 9216, "num_shared_experts": 1, "linear_attn_config": {})"},
    {"qwen3-next-80b", "Qwen/Qwen3-Next-80B-A3B-Thinking", "qwen3_next",
     {48, 2048, 151936, 262144, 16, 2, 512, 10, 512}, ""},
    {"glm-4.5-air", "zai-org/GLM-4.5-Air", "glm4_moe",
     {46, 4096, 151552, 131072, 96, 8, 128, 8, 1408},
     R"("head_dim": 128, "intermediate_size": 10944, "attention_bias": true)"},
    {"gpt-oss-120b", "openai/gpt-oss-120b", "gpt_oss",
     {36, 2880, 201088, 131072, 64, 8, 128, 4, 2880}, R"("published_as": "mxfp4")"},
    {"qwen3.5-122b", "Qwen/Qwen3.5-122B-A10B", "qwen3_5_moe_text",
     {48, 3072, 248320, 262144, 32, 2, 256, 8, 1024},
     R"("linear_num_value_heads": 64, "shared_expert_intermediate_size": 1024)"},
    {"qwen3.8-flash-next", "Qwen/Qwen3.8-Flash-Next", "qwen4_exp_text",
     {48, 2560, 248320, 262144, 24, 2, 512, 10, 640},
     R"("linear_num_value_heads": 48, "shared_expert_intermediate_size": 640, "indexer_n_heads": 4,
        "indexer_head_dim": 128, "indexer_budget": 2048, "indexer_compress_ratio": 4, "ple_layer_ids": [2],
        "split_ngram_parts": 128, "eos_token_id": 248044)"},
    {"minimax-m2.7", "MiniMaxAI/MiniMax-M2.7", "minimax_m2",
     {62, 3072, 200064, 204800, 48, 8, 256, 8, 1536}, R"("rotary_dim": 64, "published_as": "fp8")"},
    {"qwen3-235b", "Qwen/Qwen3-235B-A22B", "qwen3_moe",
     {94, 4096, 151936, 40960, 64, 4, 128, 8, 1536}, R"("head_dim": 128)"},
    {"deepseek-v4-flash", "deepseek-ai/DeepSeek-V4-Flash", "deepseek_v4",
     {43, 4096, 129280, 1048576, 64, 1, 256, 6, 2048},
     R"("compress_ratios": {"first": [0, 0], "then": [4, 128]}, "expert_dtype": "fp4", "published_as": "fp8")"},
    {"mimo-v2.6-flash", "XiaomiMiMo/MiMo-V2.6-Flash-MOPD", "mimo_v2",
     {48, 4096, 152576, 1048576, 64, 4, 256, 8, 2048},
     R"("intermediate_size": 16384, "sliding_window": 128, "attention_projection_layout": "fused_qkv",
        "quantization_config": {"quant_method": "fp8", "store_dtype": "mxfp4"})"},
    {"glm-5.3-flash", "zai-org/GLM-5.3-Flash", "glm5_next_text",
     {45, 4096, 154880, 1048576, 64, 64, 288, 8, 2048},
     R"("intermediate_size": 12288, "qk_nope_head_dim": 256, "qk_rope_head_dim": 0, "v_head_dim": 256,
        "index_kpool": 4, "published_as": "fp8")"},
    {"qwen3.5-397b", "Qwen/Qwen3.5-397B-A17B", "qwen3_5_moe_text",
     {60, 4096, 248320, 262144, 32, 2, 512, 10, 1024},
     R"("linear_num_value_heads": 64, "shared_expert_intermediate_size": 1024)"},
    {"minimax-m3", "MiniMaxAI/MiniMax-M3", "minimax_m3",
     {60, 6144, 200064, 1048576, 64, 4, 128, 4, 3072},
     R"("moe_layer_freq": {"first": [0, 0, 0], "then": [1]},
        "layer_types": {"first": ["full_attention", "full_attention", "full_attention"], "then": ["indexed_attention"]})"},
    {"qwen3-coder-480b", "Qwen/Qwen3-Coder-480B-A35B-Instruct", "qwen3_moe",
     {62, 6144, 151936, 262144, 96, 8, 160, 8, 2560}, R"("head_dim": 128)"},
    {"deepseek-r1", "deepseek-ai/DeepSeek-R1", "deepseek_v3",
     {61, 7168, 129280, 163840, 128, 128, 256, 8, 2048}, R"("intermediate_size": 18432, "published_as": "fp8")"},
    {"deepseek-v3.1", "deepseek-ai/DeepSeek-V3.1", "deepseek_v3",
     {61, 7168, 129280, 163840, 128, 128, 256, 8, 2048}, R"("intermediate_size": 18432, "published_as": "fp8")"},
    {"deepseek-v3.2", "deepseek-ai/DeepSeek-V3.2", "deepseek_v32",
     {61, 7168, 129280, 163840, 128, 128, 256, 8, 2048}, R"("intermediate_size": 18432, "published_as": "fp8")"},
    {"glm-5.2", "zai-org/GLM-5.2-FP8", "glm_moe_dsa",
     {78, 6144, 154880, 1048576, 64, 64, 256, 8, 2048},
     R"("intermediate_size": 12288, "qk_nope_head_dim": 192, "v_head_dim": 256, "index_topk_freq": 4,
        "index_skip_topk_offset": 3, "published_as": "fp8")"},
    {"kimi-k2", "moonshotai/Kimi-K2-Instruct", "kimi_k2",
     {61, 7168, 163840, 131072, 64, 64, 384, 8, 2048},
     R"("first_k_dense_replace": 1, "intermediate_size": 18432, "n_group": 1, "published_as": "fp8")"},
    {"kimi-k2.5", "moonshotai/Kimi-K2.5", "kimi_k2",
     {61, 7168, 163840, 262144, 64, 64, 384, 8, 2048},
     R"("first_k_dense_replace": 1, "intermediate_size": 18432, "n_group": 1, "published_as": "int4")"},
    {"deepseek-v4-pro", "deepseek-ai/DeepSeek-V4-Pro", "deepseek_v4",
     {61, 7168, 129280, 1048576, 128, 1, 384, 6, 3072},
     R"("compress_ratios": {"first": [128, 128], "then": [4, 128]}, "q_lora_rank": 1536, "o_groups": 16,
        "index_topk": 1024, "expert_dtype": "fp4", "published_as": "fp8")"},
    {"kimi-k3", "moonshotai/Kimi-K3", "kimi_k3",
     {93, 7168, 163840, 1048576, 96, 96, 896, 16, 3072},
     R"("architectures": ["KimiK3"], "first_k_dense_replace": 1, "intermediate_size": 33792, "num_shared_experts": 2,
        "routed_expert_hidden_size": 3584, "latent_moe_use_norm": true, "attn_res_block_size": 12, "q_lora_rank": 1536,
        "mla_use_output_gate": true, "linear_attn_config": {"use_full_rank_gate": true}, "published_as": "mxfp4")"},
};
// clang-format on

Json quantization_named(const std::string& type) {
  if (type != "int4") return {{"quant_method", type}};
  const Json weights = {{"num_bits", 4}, {"group_size", 32}};
  return {{"format", "pack-quantized"}, {"config_groups", {{"experts", {{"weights", weights}}}}}};
}

/// In both releases, every fourth layer and the last have latent attention, and the others KDA with as many heads.
void add_kimi_linear_layers(const KnownModel::Sizes& sizes, Json& config) {
  Json& linear = config["linear_attn_config"];
  linear.update({{"num_heads", sizes.heads}, {"head_dim", 128}});
  for (std::size_t layer = 1; layer < sizes.layers; ++layer) {
    if (layer % 4 != 0) linear["kda_layers"].push_back(layer);
  }
  config["num_experts_per_token"] = sizes.top_k;
}

/// {"first": […], "then": […]} stands for a list with an item for each layer, in which `then` repeats.
void spell_out_layers(std::size_t layers, Json& config) {
  for (Json& value : config) {
    if (!value.contains("then")) continue;
    Json items = value["first"];
    for (std::size_t i = 0; items.size() < layers; ++i) items.push_back(value["then"][i % value["then"].size()]);
    value = std::move(items);
  }
}

}  // namespace

Json KnownModel::shapes() const {
  // The last four are latent attention's usual sizes, which other kinds of attention do not read.
  Json config = {{"model_type", model_type},
                 {"num_hidden_layers", sizes.layers},
                 {"hidden_size", sizes.hidden},
                 {"vocab_size", sizes.vocab},
                 {"max_position_embeddings", sizes.trained_context},
                 {"num_attention_heads", sizes.heads},
                 {"num_key_value_heads", sizes.key_heads},
                 {"intermediate_size", sizes.expert_inner},
                 {"kv_lora_rank", 512},
                 {"qk_nope_head_dim", 128},
                 {"qk_rope_head_dim", 64},
                 {"v_head_dim", 128}};
  if (sizes.experts > 0) {
    config.update({{"num_experts", sizes.experts},
                   {"num_experts_per_tok", sizes.top_k},
                   {"moe_intermediate_size", sizes.expert_inner}});
  }
  config.update(Json::parse(fmt::format("{{{}}}", particulars)));
  spell_out_layers(sizes.layers, config);
  if (config.contains("linear_attn_config")) add_kimi_linear_layers(sizes, config);
  if (config.contains("published_as")) {
    config["quantization_config"] = quantization_named(config["published_as"]);
    config.erase("published_as");
  }
  return config;
}

std::span<const KnownModel> known_models() { return known_releases; }

}  // namespace waste::families
