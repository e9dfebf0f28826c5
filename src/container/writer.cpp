#include "container/writer.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/fail.hpp"

namespace waste::container {
namespace {

bool is_absent(const Json& object, const char* key) { return !object.contains(key) || object[key].is_null(); }

void erase_unless_true(Json& object, const char* key) {
  if (object.is_object() && object.contains(key) && object[key] != true && object[key] != 1) object.erase(key);
}

/// In a Kimi container a flag is true if its key is there at all, and absent keys have other defaults than in a
/// checkpoint's config.
Json respell_kimi_config(Json config) {
  if (is_absent(config, "moe_renormalize")) {
    config["moe_renormalize"] = is_absent(config, "norm_topk_prob") ? Json(true) : Json(config["norm_topk_prob"]);
  }
  if (is_absent(config, "mla_use_nope")) config["mla_use_nope"] = true;  // or WASTE 0.6.8 gives other logits
  if (is_absent(config, "rms_norm_eps")) config["rms_norm_eps"] = 1e-6;
  if (is_absent(config, "num_experts") && !is_absent(config, "n_routed_experts")) {
    config["num_experts"] = Json(config["n_routed_experts"]);
  }
  for (const char* flag : {"moe_renormalize", "latent_moe_use_norm", "mla_use_output_gate"}) {
    erase_unless_true(config, flag);
  }
  if (config.contains("linear_attn_config")) erase_unless_true(config["linear_attn_config"], "use_full_rank_gate");
  return config;
}

double number_at(const Json& config, const char* pointer, double otherwise) {
  const Json::json_pointer path(pointer);
  return config.contains(path) && config[path].is_number() ? config[path].get<double>() : otherwise;
}

/// Beyond these bounds WASTE opens a container and then overruns its buffers or misses tensors.
bool waste_can_run(const ContainerSpec& spec) {
  if (!spec.is_kimi || spec.format.encoding != kernels::ExpertEncoding::vq || spec.format.index_block != 64) {
    return false;
  }
  const auto number = [&](const char* pointer, double otherwise = 0) {
    return number_at(*spec.config, pointer, otherwise);
  };
  const auto intermediate = static_cast<double>(spec.shape.intermediate);
  const double shared_width = number("/num_shared_experts") * intermediate;
  return shared_width > 0 && shared_width <= std::max(number("/intermediate_size"), intermediate) &&
         number("/kv_lora_rank") <= 8 * number("/hidden_size") &&
         number("/linear_attn_config/short_conv_kernel_size", 4) >= 2 && spec.prefix.size() <= 63 &&
         std::ranges::all_of(spec.trunk, [](const TensorSpec& tensor) { return tensor.name.size() <= 127; });
}

std::vector<Bank> lay_out_banks(const ContainerSpec& spec, const RecordLayout& record, std::string_view source) {
  if (spec.experts == 0 || spec.experts > max_experts || std::ranges::max(spec.moe_layers) >= max_layers) {
    fail(ErrorCode::unsupported, "{}: a container holds up to {} layers of 1 to {} experts", source, max_layers,
         max_experts);
  }
  std::vector<Bank> banks;
  banks.reserve(spec.moe_layers.size());
  for (const std::size_t layer : spec.moe_layers) {
    const std::size_t codebook_base = banks.size() * matrix_kinds * spec.format.stages;
    banks.push_back({layer, fmt::format("experts-L{}.bin", layer), spec.experts, record.stride, codebook_base});
  }
  return banks;
}

std::vector<TrunkTensor> lay_out_trunk(const std::vector<TensorSpec>& specs, std::string_view source) {
  std::vector<TrunkTensor> trunk;
  std::uint64_t end = 0;
  const auto place = [&](std::uint64_t bytes) {
    const std::uint64_t offset = round_up(end, section_alignment);
    end = offset + bytes;
    if (end > max_file_bytes) fail(ErrorCode::unsupported, "{}: the trunk is larger than 256 TiB", source);
    return offset;
  };
  for (const TensorSpec& spec : specs) {
    TrunkTensor tensor = describe_tensor(spec.name, spec.shape, spec.format, kernels::RowFormat().group, source);
    tensor.code_offset = place(tensor.code_bytes());
    if (tensor.scale_bytes() > 0) tensor.scale_offset = place(tensor.scale_bytes());
    trunk.push_back(std::move(tensor));
  }
  return trunk;
}

}  // namespace

Manifest lay_out(const ContainerSpec& spec, std::string_view source) {
  Manifest manifest{waste_can_run(spec) ? FormatVersion::v0 : FormatVersion::v1, spec.architecture, spec.prefix};
  manifest.config = spec.is_kimi ? std::make_shared<const Json>(respell_kimi_config(*spec.config)) : spec.config;
  if (!spec.moe_layers.empty()) {
    manifest.record = lay_out_record(manifest.version, spec.format, spec.shape, source);
    manifest.banks = lay_out_banks(spec, manifest.record, source);
  }
  manifest.trunk = lay_out_trunk(spec.trunk, source);
  manifest.sort();
  return manifest;
}

}  // namespace waste::container
