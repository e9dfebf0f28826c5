#include "families/families.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "container/waste_models.hpp"
#include "families/decoder.hpp"
#include "families/kimi/vocabulary.hpp"
#include "model/unsupported.hpp"

namespace waste::families {
namespace {

struct Family {
  std::string_view model_type;
  ModelSpec (*specify)(const Config&);
};

/// A name that ends in _text is that of a multimodal release's text model.
constexpr std::array known_families{
    Family{"bailing_hybrid", ling3},
    Family{"deepseek_v3", deepseek_v3},
    Family{"deepseek_v32", deepseek_v32},
    Family{"deepseek_v4", deepseek_v4},
    Family{"gemma4", gemma4},
    Family{"gemma4_text", gemma4},
    Family{"glm4_moe", glm4_moe},
    Family{"glm4_moe_lite", glm4_moe_lite},
    Family{"glm5_next", glm5_next},
    Family{"glm5_next_text", glm5_next},
    Family{"glm_moe_dsa", glm_moe_dsa},
    Family{"gpt_oss", gpt_oss},
    Family{"granitemoe", granite_moe},
    Family{"kimi_k2", kimi_k2},
    Family{"kimi_k25", kimi_k2},
    Family{"kimi_k3", kimi},
    Family{"kimi_linear", kimi},
    Family{"llama", llama},
    Family{"mimo_v2", mimo_v2},
    Family{"mimo_v2_flash", mimo_v2},
    Family{"minimax_m2", minimax_m2},
    Family{"minimax_m3", minimax_m3},
    Family{"minimax_m3_vl", minimax_m3},
    Family{"minimax_m3_vl_text", minimax_m3},
    Family{"mixtral", mixtral},
    Family{"olmoe", olmoe},
    Family{"qwen3", qwen3},
    Family{"qwen3_5", qwen3_5},
    Family{"qwen3_5_moe", qwen3_5_moe},
    Family{"qwen3_5_moe_text", qwen3_5_moe},
    Family{"qwen3_5_text", qwen3_5},
    Family{"qwen3_moe", qwen3_moe},
    Family{"qwen3_next", qwen3_next},
    Family{"qwen4_exp", qwen4_exp},
    Family{"qwen4_exp_text", qwen4_exp},
};

/// Releases that nest, or resemble, a family that runs, and what they need beyond it.
struct Unrunnable {
  std::string_view model_type, name, needs;
};
constexpr std::array unrunnable_releases{
    Unrunnable{"deepseek_v41", "DeepSeek V4.1", "its Engram tables, shared caches and two-level indexer"},
    Unrunnable{"kimi_k31", "Kimi K3.1", "its indexer"},
};

void refuse_unrunnable(const Config& config) {
  for (const Config& level : {config.child("_outer"), config}) {
    const std::string type = level.text("model_type");
    for (const Unrunnable& release : unrunnable_releases) {
      if (!type.starts_with(release.model_type)) continue;
      config.refuse(fmt::format("model_type \"{:.60}\" is not supported: {} has no reference against which to check {}",
                                type, release.name, release.needs));
    }
  }
}

std::string model_type(const Config& config) {
  std::string outer = config.child("_outer").text("model_type", container::waste_model_type);
  const std::string type = config.text("model_type", outer);
  if (outer == "minimax_m3_vl") return outer;                              // whatever its text model is called
  return outer == "kimi_k25" && type == "deepseek_v3" ? "kimi_k2" : type;  // as transformers saves K2.5
}

bool rotates(const ModelSpec& spec) {
  return std::ranges::any_of(spec.layers, [](const std::vector<SublayerSpec>& layer) {
    const auto* attention = layer.front().part.get_if<Attention>();
    return attention != nullptr && attention->rotary.width > 0;
  });
}

}  // namespace

ModelSpec specify(const Json& json, std::string_view source) {
  const Config config(json, source);
  refuse_unrunnable(config);
  const std::string type = model_type(config);
  const auto* family = std::ranges::find(known_families, type, &Family::model_type);
  if (family == known_families.end()) {
    std::string known;
    for (const Family& each : known_families) known += fmt::format("{}{}", known.empty() ? "" : ", ", each.model_type);
    config.refuse(fmt::format("model_type \"{:.60}\" is not supported; these are: {}", type, known));
  }
  ModelSpec spec = family->specify(config);
  if (spec.architecture.empty()) spec.architecture = type.substr(0, type.rfind("_text"));
  // Publishers tell users to add YaRN to a config, and leave its length as it was.
  if (spec.trained_context > 0 && rotates(spec))
    spec.trained_context = std::max(spec.trained_context, yarn_length(config));
  model::refuse_unread_settings(config);
  return spec;
}

std::vector<std::string> noise_markers(const ModelSpec& spec) {
  return spec.ranked_vocabulary.value_or(kimi_linear_vocabulary()).markers;
}

bool is_stock_chat_json(std::string_view text) {
  const Json turns = Json::parse(text, nullptr, false);
  return turns == Json::parse(kimi_linear_vocabulary().chat_json) || turns == Json::parse(k3_vocabulary().chat_json);
}

}  // namespace waste::families
