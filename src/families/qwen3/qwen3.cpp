// Qwen3, dense or with experts: queries and keys are normalised in each head.

#include "families/qwen3/qwen3.hpp"

#include <algorithm>
#include <set>

namespace waste::families {
namespace {

/// With use_sliding_window, the layers that layer_types names have a window, or else those from `first_windowed` on.
std::vector<Attention> qwen3_attention(const Config& c, Norm norm, std::size_t default_width,
                                       std::size_t first_windowed) {
  const bool has_windows = c.flag("use_sliding_window") && !c.is_null("sliding_window");
  const std::size_t window = has_windows ? c.count("sliding_window", 1, Config::max_width, 4096) : 0;
  c.ignore({"sliding_window"});
  std::vector<bool> is_windowed = marked_layers(c, "layer_types", "full_attention", "sliding_attention");
  if (!has_windows && std::ranges::count(is_windowed, true) > 0) c.refuse("layer_types needs use_sliding_window");
  while (is_windowed.size() < layer_count(c)) is_windowed.push_back(is_windowed.size() >= first_windowed);

  GroupedHeads heads = head_sizes(c, default_width);
  heads.query_key_norm = {GroupedHeads::QueryKeyNorm::Span::each_head, norm};
  c.require("use_qk_norm", "true");
  const Rotary rotation = rotary(c, heads.width);
  std::vector<Attention> layers;
  layers.reserve(is_windowed.size());
  for (const bool windowed : is_windowed) {
    heads.window = windowed ? window : 0;
    layers.push_back(biased_attention(c, heads, rotation));
  }
  return layers;
}

}  // namespace

std::vector<bool> qwen3_dense_layers(const Config& c) {
  const std::set<std::size_t> listed = c.count_set("mlp_only_layers");
  const std::size_t period = c.count("decoder_sparse_step", 1, Config::max_width, 1);
  std::vector<bool> is_dense(layer_count(c));
  for (std::size_t layer = 0; layer < is_dense.size(); ++layer) {
    is_dense[layer] = listed.contains(layer) || (layer + 1) % period != 0;
  }
  return is_dense;
}

ModelSpec qwen3(const Config& c) {
  const Norm norm = rms_norm(c, 1e-6F);
  const auto attention = qwen3_attention(c, norm, 128, c.count("max_window_layers", 0, Config::max_width, 28));
  const Mixture slices = sliced_block(c);

  ModelSpec model = decoder(c, norm);
  for (const Attention& each : attention) model.add_layer(norm, each, slices);
  return model;
}

ModelSpec qwen3_moe(const Config& c) {
  const Norm norm = rms_norm(c, 1e-6F);
  const auto attention = qwen3_attention(c, norm, 0, 0);
  const Mixture mixture{.router = softmax_router(c, c.flag("norm_topk_prob")),
                        .experts = {.inner = c.count("moe_intermediate_size", 1), .layouts = usual_expert_layouts()}};
  const std::vector<bool> is_dense = qwen3_dense_layers(c);

  ModelSpec model = decoder(c, norm);
  for (std::size_t layer = 0; layer < layer_count(c); ++layer) {
    model.add_layer(norm, attention[layer],
                    is_dense[layer] ? Part(GatedMlp{.inner = c.count("intermediate_size", 1)}) : mixture);
  }
  return model;
}

}  // namespace waste::families
