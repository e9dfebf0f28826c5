#include "image/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/config.hpp"
#include "support/sizes.hpp"

namespace waste::vision {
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

}  // namespace waste::vision
