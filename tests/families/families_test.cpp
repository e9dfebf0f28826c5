#include <algorithm>
#include <nlohmann/json.hpp>

#include "container/manifest.hpp"
#include "families/families.hpp"
#include "model/parts/attention.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/tiny_models.hpp"
#include "waste/error.hpp"

namespace waste::test {
namespace {

model::ModelSpec spec_with(std::string_view config, std::string_view patch) {
  Json json = Json::parse(config);
  json.merge_patch(Json::parse(patch));
  return families::specify(*container::flatten_config(json, "config.json").config, "config.json");
}

model::Inventory inventory_with(std::string_view config, std::string_view patch) {
  return model::take_inventory(spec_with(config, patch));
}

bool needs(const model::Inventory& inventory, std::string_view name) {
  return std::ranges::count(inventory.trunk, name, &model::TensorNeed::name) == 1;
}

}  // namespace

TEST_CASE("a wrong value for any key of any family is an error that names it, or is never read") {
  std::size_t refused = 0;
  for (const auto& family : std::filesystem::directory_iterator(data_dir() / "families")) {
    const Json sound = *container::flatten_config(Json::parse(read_bytes(family.path() / "config.json")), "c").config;
    for (const auto& item : sound.items()) {
      CAPTURE(family.path(), item.key());
      Json config = sound;
      config[item.key()] = item.value().is_string() ? Json(-1) : Json("1");
      try {
        model::take_inventory(families::specify(config, "config.json"));
      } catch (const Error& error) {
        CHECK_THAT(error.what(), mentions(item.key()));
        ++refused;
      }
    }
  }
  CHECK(refused > 300);
}

TEST_CASE("a config out of range, or of a variant that is not implemented, is refused by its key") {
  const auto [config, patch, words] = GENERATE(table<std::string_view, std::string_view, std::string>({
      {tiny_kimi_linear, R"({"hidden_size": null})", "hidden_size is missing"},
      {tiny_kimi_linear, R"({"hidden_size": -1})", "hidden_size is -1"},
      {tiny_kimi_linear, R"({"hidden_size": 1.5})", "hidden_size is 1.5"},
      {tiny_kimi_linear, R"({"num_hidden_layers": 4097})", "num_hidden_layers"},
      {tiny_kimi_linear, R"({"num_experts_per_token": 9})", "num_experts_per_token"},
      {tiny_kimi_linear, R"({"rms_norm_eps": 0})", "rms_norm_eps"},
      {tiny_kimi_linear, R"({"mla_use_nope": false})", "mla_use_nope"},
      {tiny_kimi_linear, R"({"num_expert_group": 8})", "num_expert_group"},
      {tiny_kimi_linear, R"({"hidden_act": "relu"})", "hidden_act"},
      {tiny_kimi_linear, R"({"moe_renormalize": "yes"})", "moe_renormalize"},
      {tiny_kimi_linear, R"({"linear_attn_config": {"num_heads": 65536, "head_dim": 65536}})", "too wide"},
      {tiny_olmoe, R"({"model_type": "deepseek_v2"})", "\"deepseek_v2\" is not supported"},
      {tiny_olmoe, R"({"mlp_bias": true})", "mlp_bias"},
      {tiny_olmoe, R"({"num_key_value_heads": 3})", "num_key_value_heads"},
      {tiny_qwen3_moe, R"({"rope_scaling": {"rope_type": "dynamic", "factor": 2}})", "rope_scaling.rope_type"},
      {tiny_qwen3_moe, R"({"rope_scaling": {"rope_type": "yarn"}})", "rope_scaling.factor is missing"},
      {tiny_olmoe, R"({"use_sliding_window": true})", "use_sliding_window"},
      {tiny_qwen3_moe, R"({"rope_theta": "1000000.0"})", "rope_theta"},
      {tiny_qwen3_moe, R"({"num_key_value_heads": "2"})", "num_key_value_heads"},
      {tiny_qwen3_moe, R"({"norm_topk_prob": "true"})", "norm_topk_prob"},
      {tiny_qwen3_moe, R"({"norm_topk_prob": 0.5})", "norm_topk_prob"},
      {tiny_qwen3_moe, R"({"mlp_only_layers": ["1"]})", "mlp_only_layers"},
      {tiny_qwen3_moe, R"({"mlp_only_layers": {"a": 1}})", "mlp_only_layers"},
      {tiny_qwen3_moe, R"({"eos_token_id": [258, "2"]})", "eos_token_id"},
      {tiny_qwen3_moe, R"({"max_position_embeddings": "64"})", "max_position_embeddings"},
      {tiny_qwen3_moe, R"({"model_type": 3})", "model_type"},
      {tiny_qwen3_moe, R"({"rope_scaling": "yarn"})", "rope_scaling"},
      {tiny_qwen3_moe, R"({"rope_scaling": {"factor": 4}})", "rope_scaling.factor"},
      {tiny_qwen3_moe, R"({"rope_parameters": {"rope_theta": "1e6"}})", "rope_parameters.rope_theta"},
      {tiny_qwen3_moe, R"({"rope_parameters": {"full_attention": {"rope_theta": 5}}})", "full_attention"},
      {tiny_qwen3_moe, R"({"rope_parameters": {"partial_rotary_factor": 0.5}})", "partial_rotary_factor"},
      {tiny_qwen3_moe, R"({"partial_rotary_factor": 0.5})", "partial_rotary_factor"},
      {tiny_qwen3_moe, R"({"layer_types": ["full_attention", "sliding_attention"]})", "layer_types"},
      {tiny_qwen3_moe, R"({"scoring_func": "sigmoid"})", "scoring_func"},
      {tiny_qwen3_moe, R"({"n_group": 4})", "n_group"},
      {tiny_qwen3_moe, R"({"clip_qkv": 8})", "clip_qkv"},
      {tiny_olmoe, R"({"sliding_window": 16})", "sliding_window"},
      {tiny_olmoe, R"({"hidden_act": "gelu"})", "hidden_act"},
      {tiny_granite_moe, R"({"shared_intermediate_size": 64})", "shared_intermediate_size"},
      {tiny_kimi_linear, R"({"model_type": "kimi_next"})", "\"kimi_next\" is not supported"},
      {tiny_kimi_linear, R"({"_outer": {"model_type": "kimi_k31"}})", "Kimi K3.1 has no reference"},
      {tiny_kimi_linear, R"({"model_type": null, "architectures": ["DeepseekV3ForCausalLM"]})", "model_type"},
      {tiny_kimi_linear, R"({"linear_attn_config": {"gate_lower_bound": "-5"}})", "linear_attn_config.gate_lower"},
      {tiny_kimi_linear, R"({"linear_attn_config": [1]})", "linear_attn_config"},
      {tiny_kimi_linear, R"({"attention_bias": true})", "attention_bias"},
  }));
  CHECK_THROWS_WITH(inventory_with(config, patch), mentions("config.json") && mentions(words));
}

TEST_CASE("a setting that a family's release does not have is refused by its key") {
  const auto [family, patch, words] = GENERATE(table<std::string, std::string_view, std::string>({
      {"qwen3_next", R"({"layer_types": ["linear_attention", "sliding_attention", "full_attention"]})",
       "sliding_attention"},
      {"qwen3_next", R"({"layer_types": ["linear_attention"]})", "layer_types lists 1 layers"},
      {"qwen3_next", R"({"linear_num_value_heads": 3})", "linear_num_value_heads"},
      {"qwen3_5_text", R"({"output_gate_type": "sigmoid"})", "output_gate_type"},
      {"qwen3_5_text", R"({"attn_output_gate": false})", "attn_output_gate"},
      {"qwen3", R"({"layer_types": ["full_attention", "sliding_attention"]})", "use_sliding_window"},
      {"llama3", R"({"mlp_bias": true})", "mlp_bias"},
      {"llama3", R"({"rope_scaling": {"rope_type": "longrope"}})", "longrope"},
      {"deepseek_v3", R"({"index_topk": 2048})", "index_topk"},
      {"deepseek_v3", R"({"scoring_func": "softmax"})", "scoring_func"},
      {"deepseek_v3", R"({"topk_method": "group_limited_greedy"})", "topk_method"},
      {"deepseek_v3", R"({"n_group": 5})", "n_group"},
      {"deepseek_v3", R"({"topk_group": 1, "num_experts_per_tok": 4})", "topk_group"},
      {"deepseek_v3", R"({"num_local_experts": 8})", "num_local_experts, its other name"},
      {"deepseek_v32", R"({"index_head_dim": 4})", "index_head_dim"},
      {"deepseek_v32", R"({"q_lora_rank": 0})", "q_lora_rank"},
      {"glm_moe_dsa", R"({"indexer_types": ["shared", "full", "full", "full"]})", "begins with a shared layer"},
      {"glm_moe_dsa", R"({"index_topk_pattern": "FS"})", "index_topk_pattern"},
      {"glm_moe_dsa", R"({"indexer_rope_interleave": false})", "indexer_rope_interleave"},
      {"deepseek_v4", R"({"compress_ratios": [0, 2, 1]})", "compress_ratios"},
      {"deepseek_v4", R"({"compress_ratios": [0, 4]})", "compress_ratios lists fewer"},
      {"deepseek_v4", R"({"o_groups": 3})", "o_groups"},
      {"deepseek_v4", R"({"o_lora_rank": 12})", "would share scales"},
      {"deepseek_v4", R"({"model_type": "deepseek_v41"})", "DeepSeek V4.1 has no reference"},
      {"deepseek_v4", R"({"_outer": {"model_type": "deepseek_v41"}})", "DeepSeek V4.1 has no reference"},
      {"mimo_v2", R"({"swa_head_dim": 16})", "swa_head_dim"},
      {"mimo_v2", R"({"hybrid_layer_pattern": [0, 2]})", "hybrid_layer_pattern"},
      {"mimo_v2", R"({"attention_projection_layout": "other"})", "attention_projection_layout"},
      {"gemma4_text", R"({"hidden_size_per_layer_input": 8})", "hidden_size_per_layer_input"},
      {"gemma4_text", R"({"num_kv_shared_layers": 1})", "num_kv_shared_layers"},
      {"gemma4_text", R"({"use_bidirectional_attention": "all"})", "use_bidirectional_attention"},
      {"gemma4_text", R"({"per_layer_config": {"01": {"sliding_window": 4}}})", "per_layer_config.01.sliding_window"},
      {"glm5_next", R"({"text_config": {"index_kpool": 5}})", "index_topk"},
      {"glm5_next", R"({"text_config": {"index_kpool_always_select_tail": false}})", "index_kpool_always_select_tail"},
      {"glm5_next", R"({"text_config": {"indexer_types": ["full", "shared", "full"]}})", "indexer_types"},
      {"glm5_next", R"({"text_config": {"qk_rope_head_dim": 8}})", "qk_rope_head_dim"},
      {"qwen4_exp", R"({"text_config": {"ple_layer_ids": [0]}})", "ple_layer_ids"},
      {"qwen4_exp", R"({"text_config": {"ple_embed_dim": 30}})", "ple_embed_dim"},
      {"qwen4_exp", R"({"text_config": {"eos_token_id": null}})", "eos_token_id"},
      {"qwen4_exp", R"({"text_config": {"output_gate_type": "tanh"}})", "output_gate_type"},
      {"minimax_m2", R"({"attn_type_list": [1, 0]})", "attn_type_list"},
      {"bailing_hybrid", R"({"use_mla_nope": true})", "use_mla_nope"},
      {"bailing_hybrid", R"({"expert_swiglu_limit_list": [1]})", "expert_swiglu_limit_list"},
  }));
  const std::string config = read_bytes(data_dir() / "families" / family / "published-config.json");
  CHECK_THROWS_WITH(inventory_with(config, patch), mentions("config.json") && mentions(words));
}

TEST_CASE("YaRN that is added to a config lengthens the context that the model is known to handle") {
  CHECK(spec_with(tiny_qwen3_moe, R"({"max_position_embeddings": 40960, "rope_scaling":
      {"rope_type": "yarn", "factor": 4, "original_max_position_embeddings": 32768}})")
            .trained_context == 131072);
}

TEST_CASE("unknown keys, and settings at values that change nothing, pass") {
  const auto [config, patch] = GENERATE(table<std::string_view, std::string_view>({
      {tiny_qwen3_moe, R"({"my_note": {"a": [1]}, "use_cache": "yes", "hidden_size": 64.0, "sliding_window": 4096,
          "partial_rotary_factor": 1.0, "use_qk_norm": true, "qkv_bias": false, "shared_expert_intermediate_size": 0,
          "rope_parameters": {"rope_type": "default", "rope_theta": 1e6}})"},
      {tiny_olmoe, R"({"sliding_window": 16, "use_sliding_window": false, "clip_qkv": 8, "rope_scaling": {}})"},
      {tiny_kimi_linear, R"({"model_type": null, "rope_scaling": {"type": "yarn"}, "topk_method": "noaux_tc"})"},
      {tiny_kimi_linear, R"({"model_type": "kimi_k3", "eos_token_id": -1})"},
  }));
  CHECK(inventory_with(config, patch).trunk.size() == inventory_with(config, "{}").trunk.size());
}

TEST_CASE("flags count by their value, not their presence") {
  const char* gate = "model.layers.2.self_attn.g_proj.weight";
  CHECK(needs(inventory_with(tiny_kimi_linear, R"({"mla_use_output_gate": true})"), gate));
  CHECK_FALSE(needs(inventory_with(tiny_kimi_linear, R"({"mla_use_output_gate": false})"), gate));
}

TEST_CASE("the base of the rotation is found wherever a config keeps it") {
  const char* patch = GENERATE(R"({"rope_theta": 500})", R"({"rope_parameters": {"rope_theta": 500}})",
                               R"({"rope_scaling": {"rope_type": "default", "rope_theta": 500}})");
  const model::ModelSpec spec = spec_with(tiny_qwen3_moe, patch);
  CHECK(spec.layers.at(0).at(0).part.get_if<model::Attention>()->rotary.theta == 500);
}

TEST_CASE("a tied head needs no tensor of its own") {
  const model::Inventory inventory = inventory_with(tiny_granite_moe, "{}");
  CHECK(needs(inventory, "model.embed_tokens.weight"));
  CHECK_FALSE(needs(inventory, "lm_head.weight"));
}

TEST_CASE("a dense block is cut into slices that cover it") {
  const model::Inventory inventory =
      inventory_with(tiny_olmoe, R"({"model_type": "llama", "intermediate_size": 1536})");
  CHECK(inventory.experts().count == 6);
  CHECK(inventory.experts().intermediate == 256);
  const auto& [gate, up, down] = inventory.banks.at(2).sources;
  CHECK(gate.at(0).name == "model.layers.2.mlp.gate_proj.weight");
  CHECK(up.at(0).of_expert(5).first_row == 1280);
  CHECK(down.at(0).of_expert(5).first_column == 1280);
}

}  // namespace waste::test
