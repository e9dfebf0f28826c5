#include "model/quantization.hpp"

#include <nlohmann/json.hpp>

#include "tests/helpers/catch.hpp"

namespace waste::model {
namespace {

using kernels::ExpertFormat;
using kernels::NumberType;

ExpertFormat format_stated_by(const std::string& text) {
  const Json json = Json::parse(text);
  return stated_expert_format(Config(json, "config.json"));
}

std::string with_scheme(const std::string& members) { return R"({"quantization_config": {)" + members + "}}"; }

std::string with_weights(const std::string& format, const std::string& members) {
  return with_scheme(R"("quant_method": "compressed-tensors", "format": ")" + format +
                     R"(", "config_groups": {"group_0": {"weights": {)" + members + "}}}");
}

TEST_CASE("a config says how its experts are published") {
  CHECK(format_stated_by("{}") == ExpertFormat::floats(NumberType::bf16));
  CHECK(format_stated_by(R"({"_outer": {"torch_dtype": "float16"}})") == ExpertFormat::floats(NumberType::f16));
  CHECK(format_stated_by(with_scheme(R"("quant_method": "mxfp4")")) == ExpertFormat::mxfp4());
  CHECK(format_stated_by(with_scheme(R"("format": "mxfp4-pack-quantized")")) == ExpertFormat::mxfp4());
  CHECK(format_stated_by(with_scheme(R"("quant_method": "fp8", "weight_block_size": [64, 32])")) ==
        ExpertFormat::fp8(64, 32));
  CHECK(format_stated_by(
            with_weights("float-quantized", R"("type": "float", "strategy": "block", "block_structure": [32, 64])")) ==
        ExpertFormat::fp8(32, 64));
  CHECK(format_stated_by(with_weights("pack-quantized", R"("num_bits": 4, "group_size": 32)")) ==
        ExpertFormat::int4(32, NumberType::bf16));
}

TEST_CASE("a checkpoint quantised in a way that cannot be read is refused by name") {
  const auto [config, name] = GENERATE(table<std::string, std::string>(
      {{with_scheme(R"("quant_method": "awq")"), "awq"},
       {with_scheme(R"("quant_method": "gptq", "format": "gptq")"), "gptq"},
       {with_scheme(R"("quant_method": "modelopt", "quant_algo": "NVFP4")"), "NVFP4"},
       {with_scheme(R"("quant_method": "fp8", "weight_block_size": [128, 0])"), "weight_block_size"},
       {R"({"_outer": {"quantization": {"bits": 4, "mode": "affine"}}})", "affine"},
       {with_weights("nvfp4-pack-quantized", ""), "nvfp4"},
       {with_weights("pack-quantized", R"("num_bits": 8)"), "8-bit int"},
       {with_weights("pack-quantized", R"("num_bits": 4, "group_size": 32, "symmetric": false)"), "asymmetric"},
       {with_weights("pack-quantized", R"("num_bits": 4, "group_size": 32, "actorder": "group")"), "actorder"}}));
  CHECK_THROWS_WITH(format_stated_by(config), mentions(name));
}

}  // namespace
}  // namespace waste::model
