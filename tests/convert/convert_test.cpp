#include <oneapi/tbb/global_control.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "container/audit.hpp"
#include "convert/compare.hpp"
#include "convert/workers.hpp"
#include "tests/convert/conversion.hpp"
#include "tests/helpers/catch.hpp"

namespace waste::convert {
namespace {

using container::Container;
using kernels::ExpertFormat;
using kernels::TrunkFormat;
using test::Conversion;

Json read_output_json(const Conversion& conversion, const char* file) {
  return read_json_file(conversion.output / file, mib);
}

/// The relative error of one stored matrix against BF16 values at `first`, `first + stride` and so on in a tensor.
double stored_error(const Conversion& conversion, std::size_t layer, std::size_t expert, std::size_t kind,
                    const std::string& tensor, std::size_t first, std::size_t stride) {
  const Container container(conversion.output);
  const container::RecordLayout& layout = container.manifest().record;
  const container::Bank& bank = *container.manifest().find_bank(layer);
  const std::string records = test::read_bytes(container.bank_path(bank));
  const auto matrix = layout.matrices[kind].view(std::as_bytes(std::span(records)).data() + expert * bank.stride);
  const std::vector<float> codebooks = container.read_codebooks(bank);
  const std::size_t values = layout.format.codebook_values();
  std::vector<float> stored(matrix.rows * matrix.cols);
  kernels::dequantise(layout.format, std::span(codebooks).subspan(kind * values, values), matrix, stored);

  encoder::Distortion sum;
  for (std::size_t i = 0; i < stored.size(); ++i) {
    float original = 0;
    std::memcpy(reinterpret_cast<char*>(&original) + 2,
                &tensor[2 * (first + i / matrix.cols * stride + i % matrix.cols)], 2);
    sum += {(original - stored[i]) * (original - stored[i]), original * original};
  }
  return sum.relative();
}

std::string tensor_bytes(const test::FakeCheckpoint& fake, const std::string& name) {
  return test::fake_bytes(name, fake.tensors.at(name));
}

TEST_CASE("each kind of checkpoint becomes a sound container with the error that is reported") {
  Conversion conversion(GENERATE(test::small_kimi_linear, test::small_k3, test::small_granite, test::small_llama)());
  conversion.options.format = ExpertFormat::nibble(3);
  conversion.options.on_note = [](std::string_view line) { FAIL_CHECK(line); };
  const Report report = conversion.run();
  CHECK(report.expert_error == Approx(0.2).margin(0.06));
  CHECK(report.trunk_error == Approx(0.07).margin(0.04));
  CHECK(report.weights_per_s > 0);

  const Container container(conversion.output);
  CHECK(container.manifest().version == container::FormatVersion::v1);
  CHECK(container::audit(container).damaged == 0);
  const Comparison comparison = compare(container, {.source = conversion.options.source, .threads = 1});
  CHECK(comparison.mismatches == 0);
  CHECK(comparison.expert_error == Approx(report.expert_error).epsilon(1e-3));
  CHECK(comparison.trunk_error == Approx(report.trunk_error).epsilon(1e-3));
}

TEST_CASE("gate, up and down come from the right part of the right tensor") {
  const auto converted = [](const test::FakeCheckpoint& fake) {
    auto conversion = std::make_unique<Conversion>(fake);
    conversion->run();
    return conversion;
  };
  SECTION("separate tensors") {
    const auto fake = test::small_kimi_linear();
    const auto conversion = converted(fake);
    const std::string expert = "model.layers.2.block_sparse_moe.experts.3.";
    CHECK(stored_error(*conversion, 2, 3, 0, tensor_bytes(fake, expert + "w1.weight"), 0, 64) < 0.5);
    CHECK(stored_error(*conversion, 2, 3, 1, tensor_bytes(fake, expert + "w3.weight"), 0, 64) < 0.5);
    CHECK(stored_error(*conversion, 2, 3, 2, tensor_bytes(fake, expert + "w2.weight"), 0, 32) < 0.5);
    CHECK(stored_error(*conversion, 2, 3, 1, tensor_bytes(fake, expert + "w1.weight"), 0, 64) > 1);
  }
  SECTION("stacked tensors") {
    const auto fake = test::small_granite();
    const std::string input = tensor_bytes(fake, "model.layers.1.block_sparse_moe.input_linear.weight");
    CHECK(stored_error(*converted(fake), 1, 2, 1, input, std::size_t{2 * 80 + 40} * 64, 64) < 0.5);
  }
  SECTION("slices of a dense block") {
    const auto fake = test::small_llama();
    CHECK(stored_error(*converted(fake), 1, 1, 2, tensor_bytes(fake, "model.layers.1.mlp.down_proj.weight"), 256, 512) <
          0.5);
  }
}

TEST_CASE("mxfp4 keeps the published bytes") {
  const auto fake = test::small_k3();
  Conversion conversion(fake);
  conversion.options.format = ExpertFormat::mxfp4();
  CHECK(conversion.run().expert_error == 0);

  const Container container(conversion.output);
  const container::RecordLayout& layout = container.manifest().record;
  const std::string record = test::read_bytes(conversion.output / "experts-L2.bin").substr(3 * layout.stride);
  const std::string name = "language_model.model.layers.2.block_sparse_moe.experts.3.w3.weight";
  const container::MatrixSections& up = layout.matrices[1];
  CHECK(record.substr(up.code_offset, up.code_bytes) == tensor_bytes(fake, name + "_packed"));
  CHECK(record.substr(up.scale_offset, up.scale_bytes) == tensor_bytes(fake, name + "_scale"));
  CHECK(compare(container, {.source = conversion.options.source, .threads = 1}).expert_error == 0);
}

TEST_CASE("K3 keeps its nested config, padded vectors, tower and sidecars") {
  Conversion conversion(test::small_k3());
  conversion.options.format = ExpertFormat::vq(2);
  conversion.options.trunk_bits = 3;
  conversion.run();
  const Container container(conversion.output);
  const container::Manifest& manifest = container.manifest();
  CHECK(manifest.version == container::FormatVersion::v0);
  CHECK(manifest.architecture == "kimi-k3");
  CHECK(manifest.prefix == "language_model.");
  CHECK(manifest.config->at("_outer").at("media_placeholder_token_id") == 270);

  const auto check_tensor = [&](const std::string& name, TrunkFormat format, const std::vector<std::size_t>& shape) {
    CAPTURE(name);
    REQUIRE(manifest.find_tensor(name) != nullptr);
    CHECK(manifest.find_tensor(name)->row.format == format);
    CHECK(manifest.find_tensor(name)->shape == shape);
  };
  const std::string layer = "language_model.model.layers.1.";
  check_tensor(layer + "self_attn.q_proj.weight", TrunkFormat::q3g, {32, 64});
  check_tensor(layer + "self_attn.q_conv1d.weight", TrunkFormat::f32, {32, 1, 4});
  check_tensor(layer + "self_attn.A_log", TrunkFormat::f32, {16});
  check_tensor(layer + "mlp_res_proj.weight", TrunkFormat::f32, {1, 64});
  check_tensor(layer + "block_sparse_moe.gate.weight", TrunkFormat::q8g, {4, 64});
  check_tensor("language_model.lm_head.weight", TrunkFormat::q8g, {272, 64});
  check_tensor("language_model.model.embed_tokens.weight", TrunkFormat::q8g, {272, 64});
  check_tensor("vision_tower.patch_embed.proj.weight", TrunkFormat::q8g, {16, 588});
  check_tensor("vision_tower.patch_embed.pos_emb.weight", TrunkFormat::q8g, {12, 16});
  check_tensor("mm_projector.post_norm.weight", TrunkFormat::f32, {64});

  CHECK(test::read_bytes(conversion.output / "tokenizer.model") ==
        test::read_bytes(conversion.source / "tiktoken.model"));
  CHECK(read_output_json(conversion, "specials.json")[2].dump() == R"({"id":258,"text":"<|end_of_msg|>"})");
  const Json turns = read_output_json(conversion, "chat.json");
  CHECK(turns["open"] == "<|open|>message role=\"assistant\"<|sep|><|open|>response<|sep|>");
  CHECK(turns["user"][1] == "<|close|>message<|sep|><|end_of_msg|>");
  const Json vision = read_output_json(conversion, "vision.json");
  CHECK(vision["image_mean"][0] == 0.25);
  CHECK(vision["image_std"][0] == 0.5);
  CHECK(vision["vt_hidden_size"] == 16);
  CHECK(vision["media_placeholder_token_id"] == 270);
  CHECK(!vision.contains("_attn_implementation"));
}

TEST_CASE("each family gets its own tokenizer and chat files") {
  const Conversion linear(test::small_kimi_linear());
  linear.run();
  CHECK(read_output_json(linear, "chat.json")["user"].dump() == R"(["<|im_user|>user<|im_middle|>","<|im_end|>"])");
  CHECK(test::read_bytes(linear.output / "chat_template.jinja") == "{{ messages }}");

  const Conversion granite(test::small_granite());
  granite.run();
  auto files = test::snapshot(granite.output);
  for (const char* file : {"tokenizer.json", "tokenizer_config.json"}) {
    CHECK(files[file] == test::snapshot(granite.source)[file]);
  }
  for (const char* file : {"tokenizer.model", "chat.json", "vision.json"}) CHECK(!files.contains(file));
}

TEST_CASE("the bytes depend on neither the threads nor the size of the steps") {
  Conversion conversion(test::small_granite());
  conversion.options.recipe = encoder::Recipe::beam;
  const auto expected = conversion.expected();
  const tbb::global_control more_than_the_cores(tbb::global_control::max_allowed_parallelism, 5);
  conversion.options.threads = 5;
  conversion.options.step_weights = Options().step_weights;
  conversion.run();
  CHECK(test::snapshot(conversion.output) == expected);
}

TEST_CASE("a CPU quota limits the workers unless their number is given") {
  CHECK(count_workers(0, 64, std::nullopt) == 64);
  CHECK(count_workers(0, 64, 2.5) == 3);
  CHECK(count_workers(0, 64, 0.1) == 1);
  CHECK(count_workers(0, 4, 16) == 4);
  CHECK(count_workers(8, 64, 2) == 8);
}

TEST_CASE("what the headers can tell is refused before anything is written") {
  auto fake = test::small_kimi_linear();
  const std::string last = "model.layers.2.block_sparse_moe.experts.3.w2.weight";
  ExpertFormat format = ExpertFormat::nibble(3);
  std::string cause;
  SECTION("an unsupported model") { fake.files["config.json"] = R"({"model_type": "mamba"})", cause = "mamba"; }
  SECTION("no config") { fake.files.erase("config.json"), cause = "config.json was not found"; }
  SECTION("a missing expert") { fake.tensors.erase(last), cause = "lacks the tensor " + last; }
  SECTION("a misshapen expert") { fake.tensors[last].shape = {32, 64}, cause = last + " has the shape [32, 64]"; }
  SECTION("a short vector") {
    fake.tensors["model.norm.weight"].shape = {63}, cause = "model.norm.weight has the shape";
  }
  SECTION("another type") { fake.tensors["lm_head.weight"].dtype = "I8", cause = "lm_head.weight is I8"; }
  SECTION("mxfp4 from BF16") { format = ExpertFormat::mxfp4(), cause = "published as MXFP4"; }
  SECTION("a pointer for a tokenizer") {
    fake.files["tiktoken.model"] = "version https://git-lfs.github.com/spec/v1\n";
    cause = "tiktoken.model is a Git LFS pointer";
  }
  Conversion conversion(fake);
  conversion.options.format = format;
  CHECK_THROWS_WITH(conversion.run(), mentions(cause));
  CHECK(!std::filesystem::exists(conversion.output));
}

TEST_CASE("a comparison names each part that is not the source's") {
  const auto fake = test::small_kimi_linear();
  const Conversion conversion(fake);
  conversion.run();
  for (const std::string name : {"model.layers.1.block_sparse_moe.experts.2.w1.weight", "lm_head.weight"}) {
    const test::FakeTensor& tensor = fake.tensors.at(name);
    std::string shard = test::read_bytes(conversion.source / tensor.shard);
    shard.replace(shard.find(tensor_bytes(fake, name)), tensor.bytes(), test::fake_bytes("another", tensor));
    test::write_bytes(conversion.source / tensor.shard, shard);
  }
  std::string lines;
  const CompareOptions options{conversion.options.source, 1, [&](std::string_view line) { lines += line; }};
  CHECK(compare(Container(conversion.output), options).mismatches == 2);
  CHECK_THAT(lines, mentions("layer 1, expert 2 differs") && mentions("tensor lm_head.weight differs"));
}

}  // namespace
}  // namespace waste::convert
