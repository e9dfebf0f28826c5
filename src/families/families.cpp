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

constexpr std::array known_families{
    Family{"kimi_linear", kimi}, Family{"kimi_k3", kimi},        Family{"granitemoe", granite_moe},
    Family{"olmoe", olmoe},      Family{"qwen3_moe", qwen3_moe}, Family{"llama", llama},
};

}  // namespace

ModelSpec specify(const Json& json, std::string_view source) {
  const Config config(json, source);
  const std::string type =
      config.text("model_type", config.child("_outer").text("model_type", container::waste_model_type));
  const auto* family = std::ranges::find(known_families, type, &Family::model_type);
  if (family == known_families.end()) {
    std::string known;
    for (const Family& each : known_families) known += fmt::format("{}{}", known.empty() ? "" : ", ", each.model_type);
    config.refuse(fmt::format("model_type \"{:.60}\" is not supported; these are: {}", type, known));
  }
  ModelSpec spec = family->specify(config);
  if (spec.architecture.empty()) spec.architecture = type;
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
