#include "model/quantization.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numeric>
#include <optional>

#include "container/record.hpp"

namespace waste::model {
namespace {

using Method = Quantization::Method;

[[noreturn]] void refuse_scheme(const Config& scheme, std::string_view what) {
  scheme.refuse(
      fmt::format("its quantization config asks for {:.60} weights, which cannot be read; convert a release in "
                  "BF16, FP8, MXFP4 or symmetric INT4 (compressed-tensors)",
                  what));
}

Quantization fp8_in_blocks(const Config& scheme, const char* key) {
  if (!scheme.has(key)) return {Method::fp8, 128, 128};
  const std::vector<float> sides = scheme.numbers(key);
  const auto is_side = [](float side) { return side >= 1 && side <= Config::max_width && side == std::floor(side); };
  if (sides.size() != 2 || !is_side(sides[0]) || !is_side(sides[1])) scheme.refuse_key(key);
  return {Method::fp8, static_cast<std::size_t>(sides[0]), static_cast<std::size_t>(sides[1])};
}

/// One of the config_groups of compressed-tensors.
Quantization read_weight_group(const Config& weights) {
  const std::size_t bits = weights.count("num_bits", 1, 64, 8);
  const std::string type = weights.text("type", "int");
  const std::string strategy = weights.text("strategy", weights.has("group_size") ? "group" : "tensor");
  if (!weights.flag("symmetric", true)) refuse_scheme(weights, "asymmetric");
  if (type == "float" && bits == 8) {
    if (strategy == "block") return fp8_in_blocks(weights, "block_structure");
    if (strategy == "group") return {Method::fp8, 1, weights.count("group_size", 1)};
    return {Method::fp8};
  }
  if (type != "int" || bits != 4) refuse_scheme(weights, fmt::format("{}-bit {}", bits, type));
  // The other orders change only how the values were chosen.
  if (const std::string order = weights.text("actorder"); order == "group" || order == "dynamic") {
    refuse_scheme(weights, "reordered (actorder)");
  }
  if (strategy != "group" && strategy != "channel") weights.refuse_key("strategy");
  return {Method::int4, 1, strategy == "group" ? weights.count("group_size", 1) : 0};
}

Quantization read_compressed_tensors(const Config& scheme) {
  scheme.require("transform_config", "{}");
  scheme.child("sparsity_config").require("format", R"("dense")");
  const std::string format = scheme.text("format", "compressed-tensors");
  if (format == "mxfp4-pack-quantized") return {Method::mxfp4};
  if (format != "pack-quantized" && format != "float-quantized" && format != "naive-quantized") {
    refuse_scheme(scheme, format);
  }
  std::optional<Quantization> found;
  const Config groups = scheme.child("config_groups");
  for (const std::string& name : groups.unread()) {
    const Quantization group = read_weight_group(groups.child(name).child("weights"));
    if (found && *found != group) refuse_scheme(scheme, "several kinds of quantised");
    found = group;
  }
  if (!found) scheme.refuse("its quantization config has no config_groups");
  return *found;
}

Quantization read_scheme(const Config& scheme) {
  const std::string method = scheme.text("quant_method", scheme.has("format") ? "compressed-tensors" : "");
  if (method == "fp8") return fp8_in_blocks(scheme, "weight_block_size");
  if (method == "mxfp4") return {Method::mxfp4};
  if (method == "compressed-tensors") return read_compressed_tensors(scheme);
  const std::string name = scheme.text("quant_algo", method);
  refuse_scheme(scheme, name.empty() ? scheme.text("mode", "quantised") : name);
}

}  // namespace

Quantization read_quantization(const Config& config) {
  Quantization found;
  for (const Config& level : {config.child("_outer"), config}) {
    for (const char* key : {"quantization", "compression_config", "quantization_config"}) {
      const Config scheme = level.child(key);
      if (!scheme.unread().empty()) found = read_scheme(scheme);
    }
  }
  return found;
}

kernels::ExpertFormat stated_expert_format(const Config& config) {
  using kernels::ExpertFormat;
  using kernels::NumberType;
  std::string dtype;
  for (const Config& level : {config.child("_outer"), config})
    dtype = level.text("dtype", level.text("torch_dtype", dtype));
  const NumberType narrow = dtype == "float16" ? NumberType::f16 : NumberType::bf16;
  const NumberType type = dtype == "float32" ? NumberType::f32 : narrow;

  const Quantization stated = read_quantization(config);
  // These say FP8 of the trunk, and have a key of their own for the experts.
  if (stated.method == Method::fp8 &&
      (config.text("expert_dtype") == "fp4" || config.child("quantization_config").text("store_dtype") == "mxfp4")) {
    return ExpertFormat::mxfp4();
  }
  const std::size_t cols = stated.group_cols > 0 ? stated.group_cols : container::max_expert_dimension;
  if (stated.method == Method::fp8) return ExpertFormat::fp8(std::gcd(stated.group_rows, container::band_rows), cols);
  if (stated.method == Method::int4) return ExpertFormat::int4(cols, type);
  return stated.method == Method::mxfp4 ? ExpertFormat::mxfp4() : ExpertFormat::floats(type);
}

}  // namespace waste::model
