// Mixtral, and MiniMax M2, which has its tensors' names.

#include <algorithm>

#include "families/decoder.hpp"

namespace waste::families {
namespace {

ModelSpec mixtral_decoder(const Config& c, Norm norm, const Attention& attention, const Router& router) {
  const Mixture mixture{.scope = "block_sparse_moe",
                        .router = router,
                        .experts = {.inner = c.count("intermediate_size", 1), .layouts = numbered_expert_layouts()}};
  ModelSpec model = decoder(c, norm);
  model.respellings = {{".mlp.", ".block_sparse_moe."}};  // transformers' own name
  for (std::size_t layer = 0; layer < layer_count(c); ++layer) model.add_layer(norm, attention, mixture);
  return model;
}

}  // namespace

ModelSpec mixtral(const Config& c) {
  GroupedHeads heads = grouped_heads(c);
  heads.window = c.has("sliding_window") ? c.count("sliding_window", 1) : 0;
  const Attention attention{.heads = heads, .rotary = rotary(c, heads.width, {.theta = 1e6F})};
  return mixtral_decoder(c, rms_norm(c, 1e-5F), attention, softmax_router(c, true));
}

ModelSpec minimax_m2(const Config& c) {
  for (const char* key : {"use_qk_norm", "use_routing_bias"}) c.require(key, "true");
  c.require("qk_norm_type", R"("per_layer")");
  c.require("scoring_func", R"("sigmoid")");
  if (std::ranges::any_of(c.count_set("attn_type_list"), [](std::size_t kind) { return kind != 1; })) {
    c.refuse_key("attn_type_list");
  }
  const Norm norm = rms_norm(c, 1e-6F);
  GroupedHeads heads = grouped_heads(c, 128);
  heads.query_key_norm = {GroupedHeads::QueryKeyNorm::Span::all_heads, norm};
  const auto turning = static_cast<float>(c.count("rotary_dim", 2, heads.width, heads.width));
  const Attention attention{.heads = heads,
                            .rotary = rotary(c, heads.width, {5e6F, turning / static_cast<float>(heads.width)})};
  Router router = softmax_router(c, true);
  router.scores = Router::Scores::sigmoid;
  router.choice_bias = "e_score_correction_bias";
  return mixtral_decoder(c, norm, attention, router);
}

}  // namespace waste::families
