#include "container/manifest.hpp"

#include "container/publish.hpp"
#include "container/writer.hpp"
#include "tests/container/fixtures.hpp"

namespace waste::test {
namespace {

using container::FormatVersion;
using kernels::ExpertFormat;
using kernels::TrunkFormat;

constexpr const char* least_manifest = R"({
  "format_version": 0,
  "config": {"hidden_size": 16, "moe_intermediate_size": 8},
  "layers": {"10": {"file": "b", "experts": 2, "bytes": 16384, "codebook_base": 9},
             "2": {"file": "a", "experts": 2, "bytes": 8192}},
  "trunk": [{"name": "w", "fmt": 3, "shape": [2, 3, 130], "off": 5000000001, "scale_off": 7},
            {"name": "v", "shape": [4], "fmt": null, "off": null},
            {"name": "w", "shape": [1]}]})";

/// The least manifest with one value replaced.
container::Manifest parse_with(const char* pointer, const char* value) {
  Json manifest = Json::parse(least_manifest);
  manifest[Json::json_pointer(pointer)] = Json::parse(value);
  return container::parse_manifest(manifest.dump(), "m.json");
}

container::ContainerSpec kimi_spec(const char* patch = "{}") {
  Json config = Json::parse(R"({"hidden_size": 64, "moe_intermediate_size": 32, "intermediate_size": 64,
                                "num_shared_experts": 1, "kv_lora_rank": 8})");
  config.update(Json::parse(patch));
  return {.config = std::make_shared<Json>(config),
          .shape = {64, 32},
          .experts = 3,
          .moe_layers = {1, 4},
          .trunk = {{"z", {3}}, {"a", {5, 70}, TrunkFormat::q3g}, {"m", {1, 1}, TrunkFormat::q8g}}};
}

TEST_CASE("absent and null numbers take their defaults, and the first of two tensors counts") {
  const auto manifest = container::parse_manifest(least_manifest, "m.json");
  CHECK(manifest.record.format == ExpertFormat{.index_block = 0});
  CHECK(manifest.banks.front().layer == 2);
  CHECK(manifest.find_bank(10)->stride == 8192);
  CHECK(manifest.find_bank(3) == nullptr);
  CHECK(manifest.trunk.size() == 2);
  CHECK(manifest.find_tensor("v")->code_bytes() == 16);
  CHECK(manifest.find_tensor("w")->row == kernels::RowFormat{TrunkFormat::q4g, 130, 128});
  CHECK(manifest.find_tensor("x") == nullptr);
  CHECK(manifest.trunk_bytes() == 5000000001 + 6 * 128);
  CHECK(manifest.codebooks_bytes() == 18 * 4112);
}

TEST_CASE("a nested config is flattened and brings its prefix") {
  const auto manifest = parse_with("/config", R"({"model_type": "outer", "text_config":
      {"hidden_size": 999, "routed_expert_hidden_size": 24, "moe_intermediate_size": 8}})");
  CHECK(manifest.prefix == "language_model.");
  CHECK(manifest.config->at("_outer") == Json::parse(R"({"model_type": "outer"})"));
  CHECK(manifest.record.shape == container::ExpertShape{24, 8});
}

TEST_CASE("each wrong value in a manifest is named") {
  const auto [pointer, value, message] = GENERATE(table<const char*, const char*, const char*>({
      {"", "[]", "format_version is missing"},
      {"/format_version", "3", "format version 3"},
      {"/format_version", "1", "expert_quant.encoding"},
      {"/config", "null", "config is missing"},
      {"/config/hidden_size", "20", "multiple of 8"},
      {"/config/moe_intermediate_size", "0", "moe_intermediate_size is 0"},
      {"/config", R"({"hidden_size": 1048576, "moe_intermediate_size": 1048576})", "above the limit"},
      {"/tensor_prefix", R"("a\nb")", "control character"},
      {"/expert_quant/stages", "9", "stages is 9"},
      {"/expert_quant/vec_dim", "0", "vec_dim is 0"},
      {"/expert_quant/entries", "257", "entries is 257"},
      {"/expert_quant/index_bits", "6", "index_bits is 6"},
      {"/expert_quant/index_block", "32", "index_block is 32"},
      {"/layers", "[]", "layers is missing"},
      {"/layers/02", "{}", "not a layer number"},
      {"/layers/2/file", R"("../a")", "own directory"},
      {"/layers/2/file", R"("/etc/a")", "own directory"},
      {"/layers/2/experts", "65537", "layers.2.experts"},
      {"/layers/2/bytes", "4096", "layers.2.bytes"},
      {"/layers/2/bytes", "8194", "layers.2.bytes"},
      {"/layers/2/codebook_base", "65536", "codebook_base"},
      {"/trunk", "{}", "trunk is missing"},
      {"/trunk/0/name", "null", "name is missing"},
      {"/trunk/0/name", "3", "name is not text"},
      {"/trunk/0/off", R"("64")", "off is not a number"},
      {"/trunk/0/fmt", "1", "tensor w: fmt"},
      {"/trunk/0/group", "0", "group is 0"},
      {"/trunk/0/group", "3", "odd group"},
      {"/trunk/0/off", "-1", "off is -1"},
      {"/trunk/0/off", "0.5", "off is 0.5"},
      {"/trunk/0/scale_off", "18446744073709551615", "scale_off"},
      {"/trunk/0/shape", "[]", "1 to 4 dimensions"},
      {"/trunk/0/shape", "[-1]", "whole numbers"},
      {"/trunk/0/shape", "[4, 0]", "a dimension outside"},
      {"/trunk/0/shape", "[67108864, 67108864, 67108864, 1]", "larger than"},
  }));
  CAPTURE(pointer, value);
  CHECK_THROWS_WITH(parse_with(pointer, value), mentions("m.json") && mentions(message));
}

TEST_CASE("a manifest beyond the limits of size or depth is refused") {
  const std::string huge(container::max_manifest_bytes + 1, ' ');
  CHECK_THROWS_WITH(container::parse_manifest(huge, "m.json"), mentions("limit of 8"));
  CHECK_THROWS_WITH(container::parse_manifest(std::string(100000, '['), "m.json"), mentions("nests deeper"));
}

TEST_CASE("v1 requires every checksum") {
  const std::string text = read_bytes(data_dir() / "v1-nibble.waste/manifest.json");
  CHECK(container::format_manifest(container::parse_manifest(text, "m.json")) == text);
  const std::string key = GENERATE("crc32", "scale_crc32", "codebooks_crc32");
  const std::string without = std::string(text).replace(text.find('"' + key) + 1, 1, "_");
  CHECK_THROWS_WITH(container::parse_manifest(without, "m.json"), mentions(key + " is missing"));
}

TEST_CASE("a layout keeps the tensors' order and aligns each part") {
  const auto manifest = container::lay_out(kimi_spec(), "config.json");
  CHECK(manifest.find_tensor("z")->code_offset == 0);
  CHECK(manifest.find_tensor("a")->code_offset == 64);
  CHECK(manifest.find_tensor("a")->scale_offset == 64 + 256);  // five rows of 49 bytes
  CHECK(manifest.find_tensor("m")->code_offset == 384);
  CHECK(manifest.banks[1].file == "experts-L4.bin");
  CHECK(manifest.banks[1].codebook_base == 9);
}

TEST_CASE("a layout is v0 only where WASTE can run the model") {
  const auto version = [](const container::ContainerSpec& spec) { return container::lay_out(spec, "c").version; };
  CHECK(version(kimi_spec()) == FormatVersion::v0);
  for (const char* patch : {R"({"num_shared_experts": 0})", R"({"num_shared_experts": 3})", R"({"kv_lora_rank": 513})",
                            R"({"linear_attn_config": {"short_conv_kernel_size": 1}})"}) {
    CHECK(version(kimi_spec(patch)) == FormatVersion::v1);
  }
  auto spec = kimi_spec();
  SECTION("another family") { spec = kimi_spec(R"({"model_type": "olmoe"})"); }
  SECTION("more than 128 layers") { spec = kimi_spec(R"({"num_hidden_layers": 129})"); }
  SECTION("another encoding") { spec.format = ExpertFormat::nibble(3); }
  SECTION("row-major cells") { spec.format.index_block = 0; }
  CHECK(version(spec) == FormatVersion::v1);
}

TEST_CASE("a Kimi config loses its false flags and gains the checkpoint's defaults") {
  const auto manifest = container::lay_out(kimi_spec(R"({"n_routed_experts": 3, "mla_use_output_gate": false,
      "latent_moe_use_norm": null, "linear_attn_config": {"use_full_rank_gate": false}})"),
                                           "config.json");
  CHECK(*manifest.config == *kimi_spec(R"({"n_routed_experts": 3, "num_experts": 3, "linear_attn_config": {},
                                           "moe_renormalize": true, "rms_norm_eps": 1e-6, "mla_use_nope": true})")
                                 .config);
  CHECK_FALSE(container::lay_out(kimi_spec(R"({"moe_renormalize": false})"), "c").config->contains("moe_renormalize"));
}

TEST_CASE("an unfinished container is not published") {
  const TempDir directory;
  auto spec = kimi_spec();
  spec.trunk = {{"a", {64, 128}, TrunkFormat::q4g}};
  const auto manifest = container::lay_out(spec, "config.json");
  write_bytes(directory / "trunk.bin", std::string(manifest.trunk_bytes(), 0));
  write_bytes(directory / "codebooks.bin", std::string(manifest.codebooks_bytes(), 0));
  write_bytes(directory / "experts-L1.bin", std::string(manifest.banks[0].bytes(), 0));
  write_bytes(directory / "experts-L4.bin", "short");
  CHECK_THROWS_WITH(container::publish(directory.path(), manifest), mentions("experts-L4.bin is unfinished"));
  CHECK_THROWS_WITH(container::Container(directory.path()), mentions("did not finish"));

  for (const container::Bank& bank : manifest.banks) {
    std::string records(bank.bytes(), 0);
    for (std::size_t expert = 0; expert < bank.experts; ++expert) {
      container::seal_record(manifest.record, bank, expert,
                             std::as_writable_bytes(std::span(records)).subspan(expert * bank.stride, bank.stride));
    }
    write_bytes(directory / bank.file, records);
  }
  container::publish(directory.path(), manifest);
  CHECK(container::Container(directory.path()).manifest().trunk[0].scale_crc.has_value());
  CHECK(std::filesystem::file_size(directory / "trunk.bin") == 64 * 128);  // WASTE wants a byte an element
}

}  // namespace
}  // namespace waste::test
