// Checkpoints whose files disagree with one another, or that the engine could not use.

#include <nlohmann/json.hpp>

#include "tests/convert/conversion.hpp"
#include "tests/helpers/catch.hpp"

namespace waste::convert {
namespace {

void patch_json(test::FakeCheckpoint& fake, const std::string& file, std::string_view patch) {
  Json json = parse_json(fake.files.at(file), file);
  json.merge_patch(parse_json(patch, "patch"));
  fake.files[file] = json.dump();
}

/// Neither a conversion that reclaims nor its dry run may begin.
void check_refused(const test::FakeCheckpoint& fake, const std::string& cause) {
  test::Conversion conversion(fake);
  conversion.options.reclaim = true;
  const auto before = test::snapshot(conversion.root.path());
  CHECK_THROWS_WITH(conversion.run(), mentions(cause) && mentions(conversion.source.string()));
  CHECK_THROWS_WITH(forecast(conversion.options), mentions(cause));
  CHECK(test::snapshot(conversion.root.path()) == before);
}

std::string notes_of(test::Conversion& conversion) {
  std::string notes;
  conversion.options.on_note = [&](std::string_view line) { notes += line; };
  conversion.run();
  conversion.options.on_note = {};
  return notes;
}

TEST_CASE("a tensor that the config does not call for is named") {
  const std::string name = GENERATE("model.layers.1.self_attn.q_proj.bias", "model.layers.3.input_layernorm.weight",
                                    "model.layers.1.block_sparse_moe.experts.4.w1.weight", "lm_head.bias",
                                    "lm_head.weight_packed", "vision_tower.encoder.final_layernorm.weight");
  auto fake = test::small_kimi_linear();
  fake.tensors[name] = {"BF16", {64}, fake.tensors.begin()->second.shard};
  check_refused(fake, "holds " + name + ", which");
}

TEST_CASE("a config with fewer layers or blocks than the weights is refused") {
  auto granite = test::small_granite();
  patch_json(granite, "config.json", R"({"num_hidden_layers": 1})");
  check_refused(granite, "model.layers.1.block_sparse_moe.input_linear.weight and 8 more");

  auto k3 = test::small_k3();
  k3.tensors["vision_tower.encoder.blocks.1.norm0.weight"] = {"BF16", {16}, k3.tensors.begin()->second.shard};
  check_refused(k3, "vision_tower.encoder.blocks.1.norm0.weight, which its vision_config");
}

TEST_CASE("a tensor that a checkpoint holds under two of its names is refused") {
  auto fake = test::small_granite();
  fake.tensors["model.language_model.norm.weight"] = fake.tensors.at("model.norm.weight");
  check_refused(fake, "model.norm.weight under two names");
}

TEST_CASE("rotary tables and declared prediction layers are left out") {
  auto fake = test::small_granite();
  patch_json(fake, "config.json", R"({"num_nextn_predict_layers": 1})");
  for (const char* name :
       {"model.layers.0.self_attn.rotary_emb.inv_freq", "model.layers.2.enorm.weight", "mtp.fc.weight"}) {
    fake.tensors[name] = {"F32", {8}};
  }
  test::Conversion conversion(fake);
  CHECK(notes_of(conversion) == "leaving out 2 tensors of multi-token prediction");
  fake.tensors["model.layers.3.enorm.weight"] = {"F32", {8}};
  check_refused(fake, "model.layers.3.enorm.weight, which");
}

TEST_CASE("a tied head is left out only if it equals the embedding to its last weight") {
  auto fake = test::small_granite();
  const test::FakeTensor embedding = fake.tensors["lm_head.weight"] = fake.tensors.at("model.embed_tokens.weight");
  check_refused(fake, "lm_head.weight differs from model.embed_tokens.weight");

  test::Conversion conversion(fake);
  std::string shard = test::read_bytes(conversion.source / embedding.shard);
  const std::size_t head = shard.find(test::fake_bytes("lm_head.weight", embedding));
  shard.replace(head, embedding.bytes(), test::fake_bytes("model.embed_tokens.weight", embedding));
  test::write_bytes(conversion.source / embedding.shard, shard);
  CHECK(notes_of(conversion).empty());
  shard[head + embedding.bytes() - 2] ^= 1;
  test::write_bytes(conversion.source / embedding.shard, shard);
  conversion.options.force = true;
  CHECK_THROWS_WITH(conversion.run(), mentions("tie_word_embeddings"));
}

TEST_CASE("an index that disagrees with its shards is refused") {
  auto fake = test::small_kimi_linear();
  const std::string index = fake.index();
  fake.tensors["model.norm.bias"] = {"BF16", {64}, fake.tensors.begin()->second.shard};
  const test::Conversion conversion(fake);
  test::write_bytes(conversion.source / "model.safetensors.index.json", index);
  CHECK_THROWS_WITH(conversion.run(), mentions("model.norm.bias, which the index does not put there"));
  test::write_bytes(conversion.source / "model.safetensors", "");
  CHECK_THROWS_WITH(conversion.run(), mentions("both model.safetensors and an index"));
}

TEST_CASE("a tokenizer, end token or tower that the engine could not use is named before anything changes") {
  auto fake = test::small_granite();
  std::string cause;
  SECTION("an unknown pattern") {
    patch_json(fake, "tokenizer.json",
               R"({"pre_tokenizer": {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "\\w"}}})");
    cause = "tokenizer.json uses the escape \\w in the Split pattern";
  }
  SECTION("SentencePiece alone") {
    fake.files.erase("tokenizer.json"), cause = "tokenizer.model but no tokenizer.json";
  }
  SECTION("more ids than rows") {
    patch_json(fake, "tokenizer.json", R"({"added_tokens": [{"id": 50, "content": "<x>", "special": true}]})");
    cause = "has 51 ids but the model's vocab_size is 50";
  }
  SECTION("the config's end token") {
    patch_json(fake, "config.json", R"({"eos_token_id": [3, 50]})");
    cause = "config.json names the end token 50";
  }
  SECTION("the generation config's") {
    fake.files["generation_config.json"] = R"({"eos_token_id": 99})";
    cause = "generation_config.json names the end token 99";
  }
  SECTION("one in quotes") {
    fake.files["generation_config.json"] = R"({"eos_token_id": "3"})";
    cause = "generation_config.json: eos_token_id must be";
  }
  SECTION("the tokenizer's") {
    fake.files["tokenizer_config.json"] = R"({"eos_token": "</s>"})";
    cause = "tokenizer_config.json names the end token \"</s>\"";
  }
  SECTION("ranks cut short") {
    fake = test::small_k3();
    fake.files["tiktoken.model"].resize(100);
    cause = "tiktoken.model";
  }
  SECTION("a tower without a tensor") {
    fake = test::small_k3();
    fake.tensors.erase("mm_projector.post_norm.weight");
    cause = "lacks the tensor mm_projector.post_norm.weight";
  }
  SECTION("a tower for another model") {
    fake = test::small_k3();
    patch_json(fake, "config.json", R"({"vision_config": {"text_hidden_size": 128}})");
    cause = "text_hidden_size";
  }
  check_refused(fake, cause);
}

TEST_CASE("a container that will lack a tokenizer or a chat format is noted, unless that was asked for") {
  auto fake = test::small_granite();
  fake.files["chat_template.jinja"] = "{{ nothing }}";
  test::Conversion unknown_format(fake);
  CHECK_THAT(notes_of(unknown_format), mentions("not chat") && mentions(unknown_format.source.string()));

  fake.files["tokenizer.json"] = "unusable";
  test::Conversion left_out(fake);
  left_out.options.without_tokenizer = true;
  CHECK(notes_of(left_out).empty());
  CHECK(!std::filesystem::exists(left_out.output / "tokenizer.json"));

  std::erase_if(fake.files, [](const auto& file) { return file.first != "config.json"; });
  test::Conversion bare(fake);
  CHECK_THAT(notes_of(bare), mentions("no tokenizer"));
}

}  // namespace
}  // namespace waste::convert
