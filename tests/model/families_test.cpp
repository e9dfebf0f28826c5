#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/model.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/tiny_models.hpp"

namespace waste::test {
namespace {

model::CheckpointPlan plan_with(std::string_view config, std::string_view patch) {
  Json json = Json::parse(config);
  json.merge_patch(Json::parse(patch));
  return model::plan_checkpoint(json, "config.json");
}

bool needs(const model::CheckpointPlan& plan, std::string_view name) {
  return std::ranges::count(plan.trunk, name, &model::TensorNeed::name) == 1;
}

}  // namespace

TEST_CASE("a config out of range, or of a variant that is not implemented, is refused by its key") {
  const auto [config, patch, words] = GENERATE(table<std::string_view, std::string_view, std::string>({
      {tiny_kimi_linear, R"({"hidden_size": null})", "hidden_size is missing"},
      {tiny_kimi_linear, R"({"hidden_size": -1})", "hidden_size is -1"},
      {tiny_kimi_linear, R"({"hidden_size": 1.5})", "hidden_size is 1.5"},
      {tiny_kimi_linear, R"({"num_hidden_layers": 129})", "num_hidden_layers"},
      {tiny_kimi_linear, R"({"num_experts_per_token": 9})", "num_experts_per_token"},
      {tiny_kimi_linear, R"({"rms_norm_eps": 0})", "rms_norm_eps"},
      {tiny_kimi_linear, R"({"mla_use_nope": false})", "mla_use_nope"},
      {tiny_kimi_linear, R"({"num_expert_group": 8})", "num_expert_group"},
      {tiny_kimi_linear, R"({"hidden_act": "relu"})", "hidden_act"},
      {tiny_kimi_linear, R"({"moe_renormalize": "yes"})", "moe_renormalize"},
      {tiny_kimi_linear, R"({"linear_attn_config": {"num_heads": 65536, "head_dim": 65536}})", "too wide"},
      {tiny_olmoe, R"({"model_type": "mixtral"})", "\"mixtral\" is not supported"},
      {tiny_olmoe, R"({"attention_bias": true})", "attention_bias"},
      {tiny_olmoe, R"({"num_key_value_heads": 3})", "num_key_value_heads"},
      {tiny_qwen3_moe, R"({"rope_scaling": {"rope_type": "yarn"}})", "rope_type"},
      {tiny_qwen3_moe, R"({"use_sliding_window": true})", "use_sliding_window"},
  }));
  CHECK_THROWS_WITH(plan_with(config, patch), mentions("config.json") && mentions(words));
}

TEST_CASE("flags count by their value, not their presence") {
  const char* gate = "model.layers.2.self_attn.g_proj.weight";
  CHECK(needs(plan_with(tiny_kimi_linear, R"({"mla_use_output_gate": true})"), gate));
  CHECK_FALSE(needs(plan_with(tiny_kimi_linear, R"({"mla_use_output_gate": false})"), gate));
}

TEST_CASE("a tied head needs no tensor of its own") {
  const model::CheckpointPlan plan = plan_with(tiny_granite_moe, "{}");
  CHECK(needs(plan, "model.embed_tokens.weight"));
  CHECK_FALSE(needs(plan, "lm_head.weight"));
}

TEST_CASE("a dense block is cut into slices that cover it") {
  const model::CheckpointPlan plan = plan_with(tiny_olmoe, R"({"model_type": "llama", "intermediate_size": 1536})");
  CHECK(plan.experts == 6);
  CHECK(plan.expert_intermediate == 256);
  const auto [gate, up, down] = plan.expert_sources(2, 5);
  CHECK(gate.name == "model.layers.2.mlp.gate_proj.weight");
  CHECK(up.first_row == 1280);
  CHECK(down.first_column == 1280);
}

}  // namespace waste::test
