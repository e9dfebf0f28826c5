#include "families/kimi/tower/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "model/config.hpp"
#include "support/sizes.hpp"

namespace waste::families::k3 {
namespace {

void read_channels(const model::Config& config, const char* key, std::array<float, 3>& values) {
  if (!config.has(key)) return;
  const std::vector<float> list = config.numbers(key);
  if (list.size() != values.size()) config.refuse(fmt::format("{} must be three numbers", key));
  std::ranges::copy(list, values.begin());
}

Normalisation read_normalisation(const model::Config& config) {
  Normalisation normalisation;
  read_channels(config, "image_mean", normalisation.mean);
  read_channels(config, "image_std", normalisation.deviation);
  if (std::ranges::min(normalisation.deviation) <= 0) config.refuse("image_std must be above 0");
  return normalisation;
}

}  // namespace

Settings read_settings(const std::filesystem::path& directory, std::size_t text_width, std::size_t vocab) {
  constexpr std::size_t widest = model::Config::max_width;
  constexpr std::size_t most = 65536;
  const std::filesystem::path path = directory / "vision.json";
  const Json json = read_json_file(path, mib);
  const model::Config config(json, path.string());

  for (const char* key : {"attn_bias", "linear_bias", "patch_embed_proj_bias"}) config.require(key, "false");
  for (const auto& [key, computed] : {std::pair{"activation_func", R"("gelu_pytorch_tanh")"},
                                      {"projector_hidden_act", R"("gelu")"},
                                      {"norm_type", R"("rmsnorm")"},
                                      {"mlp_type", R"("mlp2")"},
                                      {"mm_projector_type", R"("patchmergerv2")"},
                                      {"pos_emb_interpolation_mode", R"("bilinear")"},
                                      {"merge_kernel_size", "[2, 2]"}}) {
    config.require(key, computed);
  }
  config.count("patch_size", patch_side, patch_side, patch_side);
  const std::size_t heads = config.count("vt_num_attention_heads", 1, most, 12);
  const std::size_t attention_width = config.count("qkv_hidden_size", 1, widest, 1536);
  if (attention_width % (4 * heads) != 0 || attention_width / heads > 4096) {
    config.refuse("qkv_hidden_size must give each head a multiple of 4 values, and at most 4096");
  }
  return {
      .width = config.count("vt_hidden_size", 1, widest, 1024),
      .heads = heads,
      .head_width = attention_width / heads,
      .blocks = config.count("vt_num_hidden_layers", 1, 256, 27),
      .intermediate = config.count("vt_intermediate_size", 1, 4 * widest, 4096),
      .text_width = config.count("text_hidden_size", text_width, text_width, text_width),
      .position_grid = {config.count("init_pos_emb_height", 1, most, 64),
                        config.count("init_pos_emb_width", 1, most, 64)},
      .tower_epsilon = config.positive("vt_rms_eps", 0x1p-23F),
      .projector_epsilon = config.positive("projector_ln_eps", 1e-5F),
      .normalisation = read_normalisation(config),
      .placeholder = static_cast<Token>(config.count("media_placeholder_token_id", 0, vocab - 1, vocab)),
  };
}

Json make_vision_json(const Json& config, const Json& preprocessor) {
  Json vision = {{"image_mean", {0.5, 0.5, 0.5}}, {"image_std", {0.5, 0.5, 0.5}}};
  for (const auto& [key, value] : config.at("vision_config").items()) {
    if (!key.starts_with('_')) vision[key] = value;
  }
  const char* placeholder = "media_placeholder_token_id";
  if (config.contains(placeholder)) vision[placeholder] = config[placeholder];

  const Json& media = preprocessor.contains("media_proc_cfg") ? preprocessor["media_proc_cfg"] : preprocessor;
  for (const char* key : {"image_mean", "image_std", "patch_size", "in_patch_limit", "patch_limit_on_one_side"}) {
    if (media.contains(key)) vision[key] = media[key];
  }
  vision["vt_rms_eps"] = 0x1p-23;
  vision["max_patches"] = 1024;
  return vision;
}

}  // namespace waste::families::k3
