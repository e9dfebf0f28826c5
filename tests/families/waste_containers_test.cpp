// Containers of WASTE's later families. Each is one of noise, rewritten in the ways that its converter is known to
// differ from ours.

#include "families/families.hpp"
#include "families/qwen3/ngram_hash.hpp"
#include "model/network.hpp"
#include "support/base64.hpp"
#include "support/strings.hpp"
#include "tests/engine/helpers.hpp"
#include "tests/families/small_release.hpp"
#include "tests/helpers/edit_container.hpp"

namespace waste::test {
namespace {

void rewrite_records_as_version_0(const TinyModel& model, container::Manifest& manifest) {
  const container::RecordLayout ours = manifest.record;
  manifest.version = container::FormatVersion::v0;
  manifest.record = container::lay_out_record(manifest.version, ours.format, ours.shape, "test");
  for (container::Bank& bank : manifest.banks) {
    std::string before = read_bytes(model / bank.file);
    std::string after(bank.experts * manifest.record.stride, '\0');
    bank.stride = manifest.record.stride;
    bank.codebooks_crc.reset();
    for (std::size_t expert = 0; expert < bank.experts; ++expert) {
      const auto from = std::as_writable_bytes(std::span(before)).subspan(expert * ours.stride, ours.stride);
      const auto to = std::as_writable_bytes(std::span(after)).subspan(expert * bank.stride, bank.stride);
      for (std::size_t kind = 0; kind < container::matrix_kinds; ++kind) {
        std::ranges::copy(ours.matrices[kind].codes(from), manifest.record.matrices[kind].codes(to).begin());
        std::ranges::copy(ours.matrices[kind].scales(from), manifest.record.matrices[kind].scales(to).begin());
      }
      container::seal_record(manifest.record, bank, expert, to);
    }
    write_bytes(model / bank.file, after);
  }
}

/// `config_patch` has the keys that WASTE adds, and `stray` names tensors that it keeps and never reads.
void rewrite_as_waste(const TinyModel& model, std::string_view config_patch,
                      const std::vector<std::string>& stray = {}) {
  container::Manifest manifest = container::Container(model.path()).manifest();
  rewrite_records_as_version_0(model, manifest);
  for (container::TrunkTensor& tensor : manifest.trunk) {
    std::string name = tensor.name.substr(manifest.prefix.size());
    name = replace_all(name, ".mlp.gate.", ".block_sparse_moe.gate.");
    name = replace_all(name, ".mlp.shared_experts.", ".block_sparse_moe.shared_experts.");
    tensor.name = name;
    tensor.code_crc = tensor.scale_crc = std::nullopt;
    tensor.has_scale_blocks = false;
  }
  for (const std::string& name : stray) manifest.trunk.push_back(container::describe_tensor(name, {1}, {}, 1, "test"));
  manifest.prefix.clear();
  manifest.sealed_files.clear();
  Json json = Json::parse(container::format_manifest(manifest));
  json["config"].merge_patch(Json::parse(config_patch));
  write_bytes(model / "manifest.json", json.dump());
  for (const char* file : {"checksums.bin", "tokenizer.model", "specials.json"}) std::filesystem::remove(model / file);
}

TinyModel vq_model(const std::string& config) { return TinyModel(config, {.format = kernels::ExpertFormat::vq(3)}); }

/// The bytes, then `words`, then `specials`.
void write_ranks(const TinyModel& model, const std::vector<std::string>& words,
                 const std::vector<std::string>& specials) {
  std::string ranks;
  std::size_t id = 0;
  const auto add = [&](const std::string& bytes) { ranks += encode_base64(bytes) + " " + std::to_string(id++) + "\n"; };
  while (id < 256) add(std::string(1, static_cast<char>(id)));
  for (const std::string& word : words) add(word);
  write_bytes(model / "tokenizer.model", ranks);
  Json listed = Json::array();
  for (const std::string& text : specials) listed.push_back({{"id", id++}, {"text", text}});
  write_bytes(model / "specials.json", listed.dump());
}

constexpr std::string_view waste_aliases =
    R"({"num_experts_per_token": 3, "num_experts": 12, "moe_renormalize": true, "num_nextn_predict_layers": 1})";
constexpr std::string_view waste_glm_keys =
    R"({"num_experts_per_token": 2, "num_experts": 4, "tokenizer_han_split": false,
    "linear_attn_config": {"kda_layers": [1, 3], "full_attn_layers": [2]}})";
constexpr std::string_view waste_qwen_keys =
    R"({"num_experts_per_token": 2, "tokenizer_han_split": false, "tokenizer_digit_run": 1})";

/// With the table cut into heads.
std::string flash_next_as_waste_cuts_it() {
  const auto hash = families::NgramHash::of({3, 2, 60, 272, 1234, 258}, 0);
  return small_release("qwen4_exp", Json{{"ple_layer_multipliers", hash.multipliers},
                                         {"ple_head_vocab_sizes", hash.sizes},
                                         {"ple_head_offsets", hash.offsets}}
                                        .dump());
}

std::unique_ptr<model::Network> network_of(const std::string& config) {
  return std::make_unique<model::Network>(
      families::specify(*container::flatten_config(Json::parse(config), "c").config, "c"));
}

}  // namespace

TEST_CASE("WASTE's containers of DeepSeek V3, Kimi K2, GLM-5.3-Flash and Flash-Next give the logits of their weights") {
  const std::vector<std::string> unread{"model.layers.0.self_attn.o_proj.weight_scale_inv",
                                        "model.layers.2.eh_proj.weight"};
  const auto [config, keys, stray] = GENERATE_REF(table<std::string, std::string_view, std::vector<std::string>>({
      {small_release("deepseek_v3"), waste_aliases, unread},
      {small_release("deepseek_v3", R"({"model_type": "kimi_k2"})"), waste_aliases, unread},
      {small_release("glm5_next"), waste_glm_keys, {"vision_tower.patch_embed.proj.weight"}},
      {flash_next_as_waste_cuts_it(), waste_qwen_keys, {}},
  }));
  CAPTURE(config);
  const TinyModel model = vq_model(config);
  const Logits expected = Rig(model.path(), small_options()).reply(random_prompt(30), 3);
  rewrite_as_waste(model, keys, stray);
  CHECK((Rig(model.path(), small_options()).reply(random_prompt(30), 3) == expected));
}

TEST_CASE("a table that is cut into heads has the rows of one that is cut into shards") {
  const auto by_shard = network_of(small_release("qwen4_exp"));
  const auto by_head = network_of(flash_next_as_waste_cuts_it());
  const auto row_in_whole = [](const model::Network& network, model::TableRow found) {
    for (const model::Matrix& piece : network.weights().matrices()) {
      if (&piece == found.matrix) break;
      if (piece.access == model::Matrix::Access::table) found.row += piece.rows();
    }
    return found.row;
  };
  const std::vector<Token> tokens = random_prompt(40).tokens;
  for (std::size_t count = 1; count <= tokens.size(); ++count) {
    std::array<model::TableRow, 4> ours, theirs;
    by_shard->look_up(std::span(tokens).first(count), ours);
    by_head->look_up(std::span(tokens).first(count), theirs);
    for (std::size_t head = 0; head < ours.size(); ++head) {
      CHECK(theirs[head].matrix->name ==
            "model.layers.2.ple.ple_embedding.ngram_head." + std::to_string(head) + ".weight");
      CHECK(row_in_whole(*by_head, theirs[head]) == row_in_whole(*by_shard, ours[head]));
    }
  }
  CHECK_THROWS_WITH(network_of(small_release("qwen4_exp", R"({"ple_head_vocab_sizes": [61, 67, 71, 79]})")),
                    mentions("ple_head_vocab_sizes"));
}

TEST_CASE("ranks that WASTE made of a tokenizer.json cut words as that file did, or are refused") {
  const auto ids = [](const std::string& config, std::string_view keys, std::string_view text) {
    const TinyModel model = vq_model(config);
    rewrite_as_waste(model, keys);
    write_ranks(model, {"A\u80a1", "12", "\u00e9"}, {"<|user|>"});
    return Tokenizer(model.path()).encode(text);
  };
  using Ids = std::vector<Token>;
  const std::string k2 = small_release("deepseek_v3", R"({"model_type": "kimi_k2"})");
  CHECK(ids(k2, "{}", "A\u80a112") == Ids{'A', 0xE8, 0x82, 0xA1, 257});
  CHECK(ids(small_release("glm5_next"), waste_glm_keys, "A\u80a112e\u0301") == Ids{256, 257, 'e', 0xCC, 0x81});
  CHECK(ids(flash_next_as_waste_cuts_it(), waste_qwen_keys, "A\u80a112e\u0301") == Ids{256, '1', '2', 258});
  CHECK_THROWS_WITH(ids(small_release("deepseek_v3"), "{}", "A"), mentions("tokenizer.json"));
  CHECK_THROWS_WITH(ids(k2, R"({"tokenizer_pattern": 2})", "A"), mentions("tokenizer.json"));
}

TEST_CASE("WASTE's chat.json for GLM gives way to the template that it summarises") {
  const TinyModel model = vq_model(small_release("glm5_next"));
  rewrite_as_waste(model, waste_glm_keys);
  write_ranks(model, {}, {"<sop>", "<|user|>", "<|assistant|>"});
  write_bytes(model / "chat.json", R"({"prelude": "<sop>", "user": ["<|user|>", ""], "open": "<|assistant|>"})");
  write_bytes(model / "chat_template.jinja",
              "<sop>{% for m in messages %}{{ '<|user|>' if m.role == 'user' else '<|assistant|>' }}{{ m.content }}{% "
              "endfor %}{% if add_generation_prompt %}<|assistant|>{% endif %}");
  CHECK(Tokenizer(model.path()).render({.messages = {{"user", "a"}}}).tokens == std::vector<Token>{256, 257, 'a', 258});
}

}  // namespace waste::test
