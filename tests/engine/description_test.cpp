#include <nlohmann/json.hpp>

#include "container/publish.hpp"
#include "tests/engine/helpers.hpp"

namespace waste::test {
namespace {

/// Rewrites a container's manifest as if it had been made so.
void republish(const TinyModel& model, const std::function<void(container::Manifest&)>& change) {
  container::Manifest manifest = container::Container(model.path()).manifest();
  change(manifest);
  container::publish(model.path(), manifest);
}

std::string patched_config(std::string_view config, std::string_view patch) {
  Json json = Json::parse(config);
  json.merge_patch(Json::parse(patch));
  return json.dump();
}

}  // namespace

TEST_CASE("a container that lacks a router's bias is refused by the tensor's name") {
  const TinyModel model;
  const std::string bias = "model.layers.2.block_sparse_moe.gate.e_score_correction_bias";
  republish(model, [&](container::Manifest& manifest) {
    std::erase_if(manifest.trunk, [&](const container::TrunkTensor& tensor) { return tensor.name == bias; });
  });
  check_refusal([&] { describe(model.path()); }, ErrorCode::bad_file, bias);
}

TEST_CASE("a container with tensors that its config does not use is refused") {
  const auto [config, patch, tensor] = GENERATE(table<std::string_view, std::string_view, std::string>({
      {tiny_olmoe, R"({"tie_word_embeddings": true})", "lm_head.weight"},
      {tiny_k3, R"({"attn_res_block_size": null})", "mlp_res_norm"},
      {tiny_k3, R"({"num_shared_experts": 0})", "shared_experts"},
      {tiny_olmoe, R"({"num_hidden_layers": 2})", "layer 2"},
  }));
  const TinyModel model(config);
  const Json change = Json::parse(patch);
  republish(model, [&](container::Manifest& manifest) {
    auto json = std::make_shared<Json>(*manifest.config);
    json->merge_patch(change);
    manifest.config = json;
  });
  check_refusal([&] { describe(model.path()); }, ErrorCode::bad_file, tensor);
}

TEST_CASE("every layer of a model of more than 128 counts") {
  const std::string config =
      GENERATE(patched_config(tiny_olmoe, R"({"num_hidden_layers": 131, "intermediate_size": 32, "num_experts": 2})"),
               patched_config(tiny_k3, R"({"text_config": {"num_hidden_layers": 131, "attn_res_block_size": 1,
                                  "hidden_size": 32, "routed_expert_hidden_size": 32, "num_experts": 4}})"));
  const TinyModel model(config);
  const Logits whole = fresh_logits(model.path(), random_prompt(3));
  EngineOptions one_by_one = small_options();
  one_by_one.batch = 1;
  CHECK(relative_error(fresh_logits(model.path(), random_prompt(3), one_by_one), whole) < 0.02);

  // The last two layers swap a norm.
  republish(model, [](container::Manifest& manifest) {
    const auto norm = [&](const char* layer) -> container::TrunkTensor& {
      const std::string name = manifest.prefix + "model.layers." + layer + ".post_attention_layernorm.weight";
      return *std::ranges::find(manifest.trunk, name, &container::TrunkTensor::name);
    };
    std::swap(norm("129").name, norm("130").name);
    manifest.sort();
  });
  CHECK(fresh_logits(model.path(), random_prompt(3)) != whole);
}

TEST_CASE("nothing runs past the trained length unless that is asked for") {
  const TinyModel model(patched_config(tiny_olmoe, R"({"max_position_embeddings": 24})"));
  CHECK(describe(model.path()).trained_context == 24);
  std::string notes;
  EngineOptions options{.budget_bytes = 256 * mib, .on_note = [&](std::string_view line) { notes += line; }};

  SECTION("by default") {
    CHECK(plan(model.path(), options).context == 24);
    Session session{Engine(model.path(), options)};
    check_refusal([&] { session.prefill(random_prompt(25)); }, ErrorCode::context_full, "trained length is 24");
    const Conversation far_too_long{.messages = {{.role = "user", .text = std::string(9000, 'a')}}};
    check_refusal([&] { session.reply(far_too_long); }, ErrorCode::context_full, "trained length is 24");
    session.prefill(random_prompt(20));
    const Reply reply = session.generate(exactly(100));
    CHECK(reply.reason == StopReason::context_full);
    CHECK(reply.tokens.size() == 4);
    CHECK_THAT(notes, !mentions("trained"));
  }
  SECTION("on request") {
    options.exact_context = GENERATE(false, true);
    if (!options.exact_context) options.context = 64;
    const Engine engine(model.path(), options);
    CHECK(engine.plan().context == options.context);
    CHECK(Session(engine).prefill(random_prompt(30)) == 0);
    CHECK_THAT(notes, mentions("24 positions"));
  }
}

}  // namespace waste::test
