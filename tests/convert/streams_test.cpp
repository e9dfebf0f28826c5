// Converting the families with several residual streams, and a table.

#include <cstring>
#include <nlohmann/json.hpp>

#include "checkpoint/safetensors.hpp"
#include "container/container.hpp"
#include "convert/compare.hpp"
#include "tests/convert/conversion.hpp"

namespace waste::convert {
namespace {

constexpr std::string_view ngram_scope = "model.language_model.layers.2.ple.ple_embedding.";

std::string in_ngram_scope(std::string_view name) { return std::string(ngram_scope).append(name); }

test::FakeCheckpoint seeded_checkpoint(const std::string& family) {
  const std::filesystem::path directory = test::data_dir() / "families" / family;
  const std::string bytes = test::read_bytes(directory / "model.safetensors");
  test::FakeCheckpoint seeded{.files = {{"config.json", test::read_bytes(directory / "config.json")}}};
  for (const auto& [name, tensor] : checkpoint::parse_header(bytes, bytes.size(), family)) {
    seeded.tensors[name] = {
        .dtype = tensor.dtype, .shape = tensor.shape, .data = bytes.substr(tensor.offset, tensor.bytes)};
  }
  return seeded;
}

struct SeededConversion : test::Conversion {
  explicit SeededConversion(const test::FakeCheckpoint& seeded) : Conversion(seeded) {
    options.without_tokenizer = true;
  }

  void calibrate() {
    options.recipe = encoder::Recipe::beam;
    options.calibration.source = Calibration::Source::tokens;
    options.calibration.tokens = {{3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4}, {27, 18, 28}};
  }

  /// The codes of the tensor whose name ends so.
  std::string codes(std::string_view ending) const {
    const container::Container made(output);
    const auto tensor =
        std::ranges::find_if(made.manifest().trunk, [&](const auto& each) { return each.name.ends_with(ending); });
    REQUIRE(tensor != made.manifest().trunk.end());
    return test::read_bytes(made.trunk_path()).substr(tensor->code_offset, tensor->code_bytes());
  }
};

TEST_CASE("calibration goes through several streams, and resumes with the same bytes") {
  SeededConversion conversion(seeded_checkpoint(GENERATE("glm5_next", "qwen4_exp")));
  conversion.calibrate();
  const auto expected = conversion.expected();
  conversion.options.step_weights = 200;
  conversion.stop_part_way();
  CHECK(conversion.run().product.calibration_tokens == 23);
  CHECK(test::snapshot(conversion.output) == expected);
  CHECK(compare(container::Container(conversion.output), {conversion.options.source, 1}).mismatches == 0);
}

TEST_CASE("calibration reads the table, and fits the gates that come after it to what it gives") {
  test::FakeCheckpoint changed = seeded_checkpoint("qwen4_exp");
  SeededConversion first(changed);
  std::swap(changed.tensors.at(in_ngram_scope("ngram_embedding.shard_0.weight")),
            changed.tensors.at(in_ngram_scope("ngram_embedding.shard_1.weight")));
  SeededConversion second(changed);
  for (SeededConversion* conversion : {&first, &second}) {
    conversion->calibrate();
    conversion->run();
  }
  const auto agree = [&](std::string_view ending) { return first.codes(ending) == second.codes(ending); };
  CHECK(agree("layers.1.attn_hyper_connection.input_mix_weight_down.weight"));
  CHECK_FALSE(agree("layers.2.ple.key_proj.weight"));
  CHECK_FALSE(agree("layers.2.attn_hyper_connection.input_mix_weight_down.weight"));
}

TEST_CASE("a table converts alike from shards and from one tensor") {
  test::FakeCheckpoint seeded = seeded_checkpoint("qwen4_exp");
  const SeededConversion sharded(seeded);
  test::FakeTensor whole = seeded.tensors.extract(in_ngram_scope("ngram_embedding.shard_0.weight")).mapped();
  whole.data += seeded.tensors.extract(in_ngram_scope("ngram_embedding.shard_1.weight")).mapped().data;
  whole.shape[0] *= 2;
  seeded.tensors[in_ngram_scope("ngram_embedding.weight")] = whole;
  CHECK(SeededConversion(seeded).expected().at("trunk.bin") == sharded.expected().at("trunk.bin"));
}

TEST_CASE("a table's FP8 shards share one scale") {
  test::FakeCheckpoint bf16 = seeded_checkpoint("qwen4_exp");
  test::FakeCheckpoint fp8 = bf16;
  for (const char* shard : {"ngram_embedding.shard_0.weight", "ngram_embedding.shard_1.weight"}) {
    test::FakeTensor& narrow = fp8.tensors.at(in_ngram_scope(shard)) = {"F8_E4M3", {136, 8}};
    test::FakeTensor& wide = bf16.tensors.at(in_ngram_scope(shard)) = {"BF16", {136, 8}};
    while (narrow.data.size() < narrow.elements()) {
      narrow.data += "\x38\xC0";           // 1 and −2
      wide.data += "\x80\x3E";             // 0.25
      wide.data.append({'\x00', '\xBF'});  // −0.5
    }
  }
  fp8.tensors[in_ngram_scope("ngram_embedding.weight_scale")] = {.dtype = "BF16", .shape = {1}, .data = "\x80\x3E"};
  CHECK(SeededConversion(fp8).expected().at("trunk.bin") == SeededConversion(bf16).expected().at("trunk.bin"));
}

TEST_CASE("a checkpoint whose n-gram hash is not its config's is refused") {
  test::FakeCheckpoint seeded = seeded_checkpoint("qwen4_exp");
  const std::string name = GENERATE("layer_multipliers", "ngram_heads_vocab_sizes", "ngram_heads_offsets");
  seeded.tensors.at(in_ngram_scope(name)).data[9] ^= 2;
  CHECK_THROWS_WITH(SeededConversion(seeded).run(), mentions(name) && mentions("follow from the config"));
}

}  // namespace
}  // namespace waste::convert
