// Checkpoints in each storage, against twins that hold the same weights as F32.

#include <cstring>
#include <nlohmann/json.hpp>

#include "container/audit.hpp"
#include "convert/compare.hpp"
#include "convert/expert_blocks.hpp"
#include "convert/steps.hpp"
#include "kernels/trunk/trunk_kernels.hpp"
#include "model/parts/expert_layout.hpp"
#include "tests/checkpoint/fixtures/quantised.hpp"
#include "tests/convert/conversion.hpp"

namespace waste::convert {
namespace {

using kernels::ExpertFormat;
using kernels::NumberType;
using kernels::TrunkFormat;
using test::FakeCheckpoint;
using test::Packing;

void patch_config(FakeCheckpoint& checkpoint, const Json& patch) {
  Json config = Json::parse(checkpoint.files.at("config.json"));
  config.merge_patch(patch);
  checkpoint.files["config.json"] = config.dump();
}

/// Three experts a layer, each `inner` by 64.
FakeCheckpoint olmoe_of(std::size_t inner, bool stacked) {
  FakeCheckpoint olmoe = test::small_granite();
  patch_config(olmoe, {{"model_type", "olmoe"}, {"intermediate_size", inner}});
  std::erase_if(olmoe.tensors, [](const auto& tensor) { return tensor.first.find("_moe.") != std::string::npos; });
  for (const std::string layer : {"model.layers.0.", "model.layers.1."}) {
    olmoe.tensors[layer + "self_attn.q_norm.weight"] = {"BF16", {64}};
    olmoe.tensors[layer + "self_attn.k_norm.weight"] = {"BF16", {32}};
    olmoe.tensors[layer + "mlp.gate.weight"] = {"F32", {3, 64}};
    if (stacked) {
      olmoe.tensors[layer + "mlp.experts.gate_up_proj"] = {"BF16", {3, 2 * inner, 64}};
      olmoe.tensors[layer + "mlp.experts.down_proj"] = {"BF16", {3, 64, inner}};
      continue;
    }
    for (const std::string expert : {"mlp.experts.0.", "mlp.experts.1.", "mlp.experts.2."}) {
      olmoe.tensors[layer + expert + "gate_proj.weight"] = {"BF16", {inner, 64}};
      olmoe.tensors[layer + expert + "up_proj.weight"] = {"BF16", {inner, 64}};
      olmoe.tensors[layer + expert + "down_proj.weight"] = {"BF16", {64, inner}};
    }
  }
  return olmoe;
}

/// Quantises every projection, and returns the twin.
FakeCheckpoint quantise_projections(FakeCheckpoint& checkpoint, const Packing& packing, const Json& scheme) {
  FakeCheckpoint twin = checkpoint;
  for (const auto& entry : twin.tensors) {
    const std::string& name = entry.first;
    if (name.find("_proj") != std::string::npos)
      test::set_floats(twin, name, test::quantise(checkpoint, name, packing));
  }
  patch_config(checkpoint, {{"quantization_config", scheme}});
  return twin;
}

Json fp8_scheme(const Json& block) { return {{"quant_method", "fp8"}, {"weight_block_size", block}}; }

Json int4_scheme(const char* strategy, int group) {
  const Json weights = {{"num_bits", 4}, {"type", "int"}, {"strategy", strategy}, {"group_size", group}};
  Json scheme = {{"quant_method", "compressed-tensors"}, {"format", "pack-quantized"}};
  scheme["config_groups"]["group_0"]["weights"] = weights;
  return scheme;
}

void keep_everything(test::Conversion& conversion) {
  conversion.options.as_published = true;
  conversion.options.trunk_bits = 16;
}

/// By the name of a trunk tensor or a bank's file.
std::map<std::string, std::vector<float>> weights_of(const container::Container& model) {
  std::map<std::string, std::vector<float>> weights;
  const container::Manifest& manifest = model.manifest();
  const std::string trunk = test::read_bytes(model.trunk_path());
  for (const container::TrunkTensor& tensor : manifest.trunk) {
    const auto* bytes = reinterpret_cast<const std::byte*>(trunk.data());
    std::vector<float>& out = weights[tensor.name] = std::vector<float>(tensor.elements());
    kernels::trunk_kernels(kernels::Isa::portable)
        .dequantise({tensor.row, tensor.rows, bytes + tensor.code_offset, bytes + tensor.scale_offset},
                    {out.data(), tensor.rows, tensor.row.cols, tensor.row.cols});
  }
  for (const container::Bank& bank : manifest.banks) {
    const std::string records = test::read_bytes(model.bank_path(bank));
    std::vector<float>& out = weights[bank.file];
    for (std::size_t expert = 0; expert < bank.experts; ++expert) {
      for (const container::MatrixSections& matrix : manifest.record.matrices) {
        out.resize(out.size() + matrix.rows * matrix.cols);
        kernels::dequantise(manifest.record.format, {},
                            matrix.view(reinterpret_cast<const std::byte*>(&records[expert * bank.stride])),
                            std::span(out).last(matrix.rows * matrix.cols));
      }
    }
  }
  return weights;
}

struct StorageCase {
  const char* name;
  FakeCheckpoint checkpoint;
  Packing packing;
  Json scheme;
  ExpertFormat experts;
  TrunkFormat trunk;
};

std::vector<StorageCase> storage_cases() {
  constexpr std::size_t whole = container::max_expert_dimension;
  const Json mxfp4 = {{"quant_method", "mxfp4"}};
  const FakeCheckpoint separate = olmoe_of(96, false);
  const FakeCheckpoint stacked = olmoe_of(96, true);
  const std::string e4m3 = "F8_E4M3";
  return {
      {"FP8 with partial blocks",
       olmoe_of(88, false),
       {e4m3, "", "_scale_inv", "F32", 64, 48},
       fp8_scheme({64, 48}),
       ExpertFormat::fp8(64, 48),
       TrunkFormat::fp8},
      {"FP8 stacked, up starting inside a block",
       stacked,
       {e4m3, "", "_scale_inv", "BF16", 64, 32},
       fp8_scheme({64, 32}),
       ExpertFormat::fp8(32, 32),
       TrunkFormat::fp8},
      {"FP8 with exponents",
       separate,
       {e4m3, "", ".scale", "F8_E8M0", 32, 32},
       fp8_scheme({32, 32}),
       ExpertFormat::fp8(32, 32),
       TrunkFormat::fp8},
      {"FP8 by tensor",
       separate,
       {e4m3, "", "_scale", "F32", whole, whole},
       {{"quant_method", "fp8"}},
       ExpertFormat::fp8(128, whole),
       TrunkFormat::fp8},
      {"FP8 by row",
       stacked,
       {e4m3, "", "_scale", "F16", 1, whole},
       {{"quant_method", "fp8"}},
       ExpertFormat::fp8(1, whole),
       TrunkFormat::fp8},
      {"FP8 sliced across blocks",
       test::small_llama(),
       {e4m3, "", "_scale_inv", "F32", 48, 48},
       fp8_scheme({48, 48}),
       ExpertFormat::fp8(16, 16),
       TrunkFormat::fp8},
      {"INT4",
       separate,
       {"I32", "_packed", "_scale", "BF16"},
       int4_scheme("group", 32),
       ExpertFormat::int4(32, NumberType::bf16),
       TrunkFormat::f32},
      {"INT4 stacked, with partial groups",
       stacked,
       {"I32", "_packed", "_scale", "F16", 1, 64},
       int4_scheme("group", 64),
       ExpertFormat::int4(64, NumberType::f16),
       TrunkFormat::f32},
      {"INT4 sliced, by row",
       test::small_llama(),
       {"I32", "_packed", "_scale", "F32", 1, whole},
       int4_scheme("channel", -1),
       ExpertFormat::int4(whole, NumberType::f32),
       TrunkFormat::f32},
      {"MXFP4 in blocks", stacked, {"U8", "_blocks", "_scales", "U8"}, mxfp4, ExpertFormat::mxfp4(), TrunkFormat::bf16},
      {"MXFP4 as I8",
       separate,
       {"I8", "", ".scale", "F8_E8M0"},
       fp8_scheme({128, 128}),
       ExpertFormat::mxfp4(),
       TrunkFormat::bf16},
      {"MXFP4 packed and sliced",
       test::small_llama(),
       {"U8", "_packed", "_scale", "U8"},
       mxfp4,
       ExpertFormat::mxfp4(),
       TrunkFormat::bf16}};
}

TEST_CASE("each storage is read exactly, and kept without loss") {
  for (StorageCase& given : storage_cases()) {
    INFO(given.name);
    test::Conversion twin(quantise_projections(given.checkpoint, given.packing, given.scheme));
    test::Conversion conversion(given.checkpoint);
    keep_everything(twin);
    keep_everything(conversion);
    twin.run();
    const Report report = conversion.run();
    CHECK(report.expert_error + report.trunk_error == 0);

    const container::Container kept(conversion.output);
    CHECK(kept.manifest().record.format == given.experts);
    CHECK(kept.manifest().find_tensor("model.layers.1.self_attn.k_proj.weight")->row.format == given.trunk);
    CHECK(container::audit(kept).damaged == 0);
    CHECK((weights_of(kept) == weights_of(container::Container(twin.output))));
    // This widens the source, as the encoders do, and allows no difference.
    CHECK(compare(kept, {.source = conversion.options.source, .threads = 1}).mismatches == 0);
  }
}

TEST_CASE("floats keep their bytes, in the experts and the trunk") {
  const auto [dtype, type] = GENERATE(
      table<std::string, NumberType>({{"BF16", NumberType::bf16}, {"F16", NumberType::f16}, {"F32", NumberType::f32}}));
  FakeCheckpoint olmoe = olmoe_of(20, false);
  for (auto& [name, tensor] : olmoe.tensors) {
    if (name.find(".experts.") != std::string::npos) tensor.dtype = dtype;
  }
  test::Conversion conversion(olmoe);
  keep_everything(conversion);
  CHECK(forecast(conversion.options).product.expert_bits == 8 * kernels::number_bytes(type));
  conversion.stop_part_way();
  CHECK(conversion.run().resumed);

  const container::Container kept(conversion.output);
  const container::RecordLayout& layout = kept.manifest().record;
  CHECK(layout.format == ExpertFormat::floats(type));
  const std::string up = "model.layers.1.mlp.experts.2.up_proj.weight";
  CHECK(test::read_bytes(conversion.output / "experts-L1.bin")
            .substr(2 * layout.stride + layout.matrices[1].code_offset, layout.matrices[1].code_bytes) ==
        test::fake_bytes(up, olmoe.tensors.at(up)));
  const std::string trunk = test::read_bytes(kept.trunk_path());
  for (const container::TrunkTensor& tensor : kept.manifest().trunk) {
    if (tensor.shape.size() < 2) continue;
    INFO(tensor.name);
    CHECK(trunk.substr(tensor.code_offset, tensor.code_bytes()) ==
          test::fake_bytes(tensor.name, olmoe.tensors.at(tensor.name)));
  }
}

TEST_CASE("a 16-bit trunk keeps the tower too, in a container that WASTE does not take") {
  test::Conversion conversion(test::small_k3());
  conversion.options.format = ExpertFormat::vq(2);
  conversion.options.trunk_bits = 16;
  conversion.run();
  const container::Container kept(conversion.output);
  CHECK(kept.manifest().format_version() == 2);
  CHECK(kept.manifest().find_tensor("vision_tower.patch_embed.proj.weight")->row.format == TrunkFormat::bf16);
  CHECK(std::ranges::none_of(kept.manifest().trunk, [](const auto& tensor) { return tensor.row.is_quantised(); }));
  CHECK(compare(kept, {.source = conversion.options.source, .threads = 1}).mismatches == 0);
}

TEST_CASE("interleaved experts are read from transposed floats and from MXFP4 blocks") {
  const bool packed = GENERATE(false, true);
  constexpr std::size_t side = 32;  // so that no shape tells which way a matrix lies
  FakeCheckpoint fake;
  std::map<std::string, std::vector<float>> weights;  // [expert][output][input]
  for (const auto& [name, outputs] : {std::pair<std::string, std::size_t>{"gate_up", 2 * side}, {"down", side}}) {
    fake.tensors[name] = {"F32", {3, outputs, side}};
    FakeCheckpoint unused = fake;
    const std::vector<float>& values = weights[name] =
        test::quantise(packed ? fake : unused, name, {"U8", "_blocks", "_scales", "U8"});
    if (packed) continue;
    std::vector<float> transposed(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      transposed[(i / (outputs * side) * side + i % side) * outputs + i / side % outputs] = values[i];
    }
    fake.tensors[name].shape = {3, side, outputs};
    test::set_floats(fake, name, transposed);
  }
  const test::TempDir directory;
  fake.write(directory.path());
  const auto source = checkpoint::open_directory(directory.path());
  const checkpoint::Checkpoint checkpoint(*source);
  model::BankNeed bank{.experts = {.count = 3, .width = side, .intermediate = side}};
  const auto views = model::interleaved("gate_up", "down").views(bank.experts);
  bank.sources = {{{views[0]}, {views[1]}, {views[2]}}};

  const std::vector<checkpoint::Block> blocks = find_expert_blocks(checkpoint, "", bank);
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    const checkpoint::Block band = blocks[i].band(5, 20);
    checkpoint::FetchedBlocks fetched(checkpoint);
    fetched.fetch({&band, 1});
    std::vector<float> expected;
    for (std::size_t row = 5; row < 25; ++row) {
      const std::size_t at = i / 3 * side + row;
      const float* first = i % 3 == 2 ? &weights["down"][at * side] : &weights["gate_up"][(2 * at + i % 3) * side];
      expected.insert(expected.end(), first, first + side);
    }
    std::vector<float> widened(band.weights());
    fetched.widen(band, widened);
    CHECK(widened == expected);

    const ExpertFormat format = packed ? ExpertFormat::mxfp4() : ExpertFormat::floats(NumberType::f32);
    std::vector<std::byte> codes(format.code_bytes(20, side));
    std::vector<std::byte> scales(format.scale_bytes(20, side));
    fetched.copy(band, {}, codes, scales);
    kernels::dequantise(format, {}, {20, side, codes.data(), scales.data()}, widened);
    CHECK(widened == expected);
  }
}

TEST_CASE("gate and up may each have their own FP8 blocks in one stacked tensor") {
  FakeCheckpoint fake;
  fake.tensors["w"] = {"BF16", {4, 40, 32}};
  const std::vector<float> weights = test::quantise(fake, "w", {"F8_E4M3", "", "_scale_inv", "F32", 32, 16});
  fake.tensors["w"].shape = {2, 80, 32};
  fake.tensors["w_scale_inv"].shape = {2, 4, 2};
  const test::TempDir directory;
  fake.write(directory.path());
  const auto source = checkpoint::open_directory(directory.path());
  const checkpoint::Checkpoint checkpoint(*source, {Quantization::Method::fp8, 32, 16});
  const checkpoint::Block block = checkpoint::find_block(checkpoint, "w", {2, 80, 32});
  checkpoint::FetchedBlocks fetched(checkpoint);
  fetched.fetch({&block, 1});
  std::vector<float> widened(block.weights());
  fetched.widen(block, widened);
  CHECK(widened == weights);
}

TEST_CASE("quantised weights that cannot be read or kept are named") {
  FakeCheckpoint olmoe = olmoe_of(96, false);
  quantise_projections(olmoe, {"F8_E4M3", "", "_scale_inv", "F32", 32, 32}, fp8_scheme({32, 32}));
  const std::string last = "model.layers.1.mlp.experts.2.down_proj.weight";
  std::string cause;
  SECTION("other blocks than the config's") {
    patch_config(olmoe, {{"quantization_config", fp8_scheme({16, 16})}}), cause = "blocks of 16 by 16";
  }
  SECTION("no config") {
    patch_config(olmoe, {{"quantization_config", nullptr}}), cause = "without a weight_block_size";
  }
  SECTION("no scales") { olmoe.tensors.erase(last + "_scale_inv"), cause = "no tensor holds its scales"; }
  SECTION("scales of plain floats") {
    olmoe.tensors["model.layers.1.self_attn.k_proj.weight"] = {"BF16", {32, 64}}, cause = "k_proj.weight_scale_inv";
  }
  SECTION("experts of two types") {
    olmoe.tensors[last] = {"BF16", {64, 96}}, cause = last + " is BF16";
    olmoe.tensors.erase(last + "_scale_inv");
  }
  SECTION("a NaN code") {
    olmoe.tensors[last].data[97] = '\xFF', cause = last + " holds a NaN or infinite weight in row 1";
  }
  SECTION("a NaN scale") {
    olmoe.tensors[last + "_scale_inv"].data.replace(0, 4, 4, '\xFF'), cause = last + " holds a NaN";
  }
  test::Conversion conversion(olmoe);
  keep_everything(conversion);
  CHECK_THROWS_WITH(conversion.run(), mentions(cause));
}

TEST_CASE("an expert that is converted in bands gets the same bytes, and resumes") {
  FakeCheckpoint olmoe = olmoe_of(288, false);
  quantise_projections(olmoe, {"F8_E4M3", "", "_scale_inv", "F32", 32, 32}, fp8_scheme({32, 32}));
  test::Conversion conversion(olmoe);
  conversion.options.as_published = GENERATE(false, true);
  const auto whole = conversion.expected();

  conversion.options.expert_memory_bytes = 1;
  conversion.options.step_weights = 5000;
  CHECK(forecast(conversion.options).seconds > 0);
  conversion.stop_part_way();
  test::flip_bit(conversion.output / "experts-L0.bin", 100);
  const Report report = conversion.run();
  CHECK(report.resumed);
  CHECK(test::snapshot(conversion.output) == whole);

  const CompareOptions in_bands{
      .source = conversion.options.source, .threads = 1, .step_weights = 5000, .expert_memory_bytes = 1};
  const Comparison comparison = compare(container::Container(conversion.output), in_bands);
  CHECK(comparison.mismatches == 0);
  CHECK(comparison.expert_error == Approx(report.expert_error).epsilon(1e-3));
}

}  // namespace
}  // namespace waste::convert
