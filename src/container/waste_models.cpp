#include "container/waste_models.hpp"

#include <algorithm>
#include <charconv>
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

bool is_later_waste_container(const Manifest& manifest) {
  return manifest.version == FormatVersion::v0 && !is_waste_family(*manifest.config);
}

/// One that is numbered on from the model's own only drafts.
bool is_in_drafting_layer(std::string_view name, const Manifest& manifest) {
  const std::string scope = manifest.prefix + "model.layers.";
  if (!name.starts_with(scope)) return false;
  std::size_t layer = 0;
  std::from_chars(name.data() + scope.size(), name.data() + name.size(), layer);
  const double beyond = static_cast<double>(layer) - number_at(*manifest.config, "/num_hidden_layers", 0);
  return beyond >= 0 && beyond < number_at(*manifest.config, "/num_nextn_predict_layers", 0);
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

void adopt_waste_tensors(Manifest& manifest) {
  if (!is_later_waste_container(manifest)) return;
  // Version 0.6.8 keeps the scales of FP8 matrices, although it has applied them.
  std::erase_if(manifest.trunk, [&](const TrunkTensor& tensor) {
    return tensor.name.ends_with(".weight_scale_inv") || is_in_drafting_layer(tensor.name, manifest);
  });
  constexpr std::string_view kimi_scope = ".block_sparse_moe.";
  for (TrunkTensor& tensor : manifest.trunk) {
    const std::size_t at = tensor.name.find(kimi_scope);
    if (at != std::string::npos)
      tensor.name = tensor.name.substr(0, at) + ".mlp." + tensor.name.substr(at + kimi_scope.size());
  }
}

RankedTokenizer ranked_tokenizer(const Manifest& manifest) {
  if (!is_later_waste_container(manifest)) return RankedTokenizer::kimi;
  Json rules = Json::object();
  for (const auto& item : manifest.config->items()) {
    if (item.key().starts_with("tokenizer_") && item.key() != "tokenizer_class") rules[item.key()] = item.value();
  }
  const Json type = manifest.config->value("model_type", Json());
  if (type == "kimi_k2" && rules.empty()) return RankedTokenizer::kimi;
  Json expected = Json::object();
  expected["tokenizer_han_split"] = false;
  if (type == "glm5_next_text" && rules == expected) return RankedTokenizer::glm;
  expected["tokenizer_digit_run"] = 1;
  return type == "qwen4_exp_text" && rules == expected ? RankedTokenizer::qwen : RankedTokenizer::unknown;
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
