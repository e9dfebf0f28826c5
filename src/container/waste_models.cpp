#include "container/waste_models.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace waste::container {
namespace {

bool is_absent(const Json& object, const char* key) { return !object.contains(key) || object[key].is_null(); }

void erase_unless_true(Json& object, const char* key) {
  if (object.is_object() && object.contains(key) && object[key] != true && object[key] != 1) object.erase(key);
}

double number_at(const Json& config, const char* pointer, double otherwise) {
  const Json::json_pointer path(pointer);
  return config.contains(path) && config[path].is_number() ? config[path].get<double>() : otherwise;
}

bool is_for_waste(const TensorSpec& tensor) {
  return tensor.name.size() <= 127 && kernels::RowFormat{tensor.format}.number_type() == kernels::NumberType::f32;
}

}  // namespace

bool is_waste_family(const Json& config) {
  const Json& naming = is_absent(config, "model_type") && !is_absent(config, "_outer") ? config["_outer"] : config;
  return is_absent(naming, "model_type") || naming["model_type"] == "kimi_linear" || naming["model_type"] == "kimi_k3";
}

Json respell_for_waste(Json config) {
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

bool waste_can_run(const ContainerSpec& spec) {
  if (!is_waste_family(*spec.config) || spec.format.encoding != kernels::ExpertEncoding::vq ||
      spec.format.index_block != 64) {
    return false;
  }
  // WASTE knows only Moonshot's keys for the kinds of layer.
  const auto replaces = [&](const char* saved, const char* published) {
    return !is_absent(*spec.config, saved) && is_absent(*spec.config, published);
  };
  if (replaces("layer_types", "linear_attn_config") || replaces("mlp_layer_types", "first_k_dense_replace"))
    return false;
  const auto number = [&](const char* pointer, double otherwise = 0) {
    return number_at(*spec.config, pointer, otherwise);
  };
  const auto intermediate = static_cast<double>(spec.shape.intermediate);
  const double shared_width = number("/num_shared_experts") * intermediate;
  return number("/num_hidden_layers") <= 128 && shared_width > 0 &&
         shared_width <= std::max(number("/intermediate_size"), intermediate) &&
         number("/kv_lora_rank") <= 8 * number("/hidden_size") &&
         number("/linear_attn_config/short_conv_kernel_size", 4) >= 2 && spec.prefix.size() <= 63 &&
         std::ranges::all_of(spec.trunk, is_for_waste);
}

}  // namespace waste::container
