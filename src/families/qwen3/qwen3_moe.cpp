// Qwen3's mixtures of experts: queries and keys are normalised in each head, and some layers may be dense.

#include <set>

#include "families/decoder.hpp"

namespace waste::families {

ModelSpec qwen3_moe(const Config& c) {
  const Norm norm = rms_norm(c, 1e-6F);
  GroupedHeads heads = grouped_heads(c);
  heads.query_key_norm = {GroupedHeads::QueryKeyNorm::Span::each_head, norm};
  c.require("use_qk_norm", "true");
  c.ignore({"sliding_window"});  // only use_sliding_window turns it on
  const Attention attention{.heads = heads, .rotary = rotary(c, heads.width)};
  const Mixture mixture{.router = softmax_router(c, c.flag("norm_topk_prob")),
                        .experts = {.inner = c.count("moe_intermediate_size", 1), .layouts = usual_expert_layouts()}};
  const std::set<std::size_t> dense_layers = c.count_set("mlp_only_layers");
  const std::size_t period = c.count("decoder_sparse_step", 1, Config::max_width, 1);

  ModelSpec model = decoder(c, norm);
  for (std::size_t layer = 0; layer < layer_count(c); ++layer) {
    const bool is_dense = dense_layers.contains(layer) || (layer + 1) % period != 0;
    model.add_layer(norm, attention, is_dense ? Part(GatedMlp{.inner = c.count("intermediate_size", 1)}) : mixture);
  }
  return model;
}

}  // namespace waste::families
