// Qwen3, dense or with experts: queries and keys are normalised in each head.

#include "families/qwen3/qwen3.hpp"

#include <set>

namespace waste::families {
namespace {

Attention qwen3_attention(const Config& c, Norm norm, std::size_t default_width) {
  GroupedHeads heads = grouped_heads(c, default_width);
  heads.query_key_norm = {GroupedHeads::QueryKeyNorm::Span::each_head, norm};
  c.require("use_qk_norm", "true");
  c.ignore({"sliding_window"});  // only use_sliding_window turns it on
  return biased_attention(c, heads, rotary(c, heads.width));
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
  const Attention attention = qwen3_attention(c, norm, 128);
  const Mixture slices = sliced_block(c);

  ModelSpec model = decoder(c, norm);
  for (std::size_t layer = 0; layer < layer_count(c); ++layer) model.add_layer(norm, attention, slices);
  return model;
}

ModelSpec qwen3_moe(const Config& c) {
  const Norm norm = rms_norm(c, 1e-6F);
  const Attention attention = qwen3_attention(c, norm, 0);
  const Mixture mixture{.router = softmax_router(c, c.flag("norm_topk_prob")),
                        .experts = {.inner = c.count("moe_intermediate_size", 1), .layouts = usual_expert_layouts()}};
  const std::vector<bool> is_dense = qwen3_dense_layers(c);

  ModelSpec model = decoder(c, norm);
  for (std::size_t layer = 0; layer < layer_count(c); ++layer) {
    model.add_layer(norm, attention,
                    is_dense[layer] ? Part(GatedMlp{.inner = c.count("intermediate_size", 1)}) : mixture);
  }
  return model;
}

}  // namespace waste::families
