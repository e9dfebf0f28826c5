#include "families/deepseek/deepseek_parts.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "container/manifest.hpp"

namespace waste::families {
namespace {

Router::Groups expert_groups(const Config& c, const Router& router, Router::Groups defaults) {
  const std::size_t count = c.count(c.either({"n_group", "num_expert_group"}), 1, Router::Groups::most, defaults.count);
  const std::size_t kept = c.count("topk_group", 1, count, std::min(count, defaults.kept));
  if (kept == count) return {};
  if (router.count % count != 0 || router.count < 2 * count) {
    c.refuse("n_group does not divide the experts into equal groups of at least two");
  }
  if (kept * (router.count / count) < router.top_k) c.refuse("topk_group leaves fewer experts than a token chooses");
  return {count, kept};
}

}  // namespace

Attention rotated_latent_attention(const Config& c, Rotary rotation, std::size_t default_query_rank) {
  constexpr Norm latent_norm{1e-6F};  // whatever rms_norm_eps says, as in transformers
  LatentHeads heads = latent_heads(c, latent_norm, default_query_rank);
  heads.biases = c.flag("attention_bias");
  if (c.flag("rope_interleave", !c.is_null("rope_interleave"))) rotation.pairs = Rotary::Pairs::adjacent;
  return {.heads = heads,
          .rotary = std::move(rotation),
          .score_scale = yarn_score_factor(c) / std::sqrt(static_cast<float>(heads.key_width + heads.shared_width)),
          .output_bias = heads.biases};
}

Indexer latent_indexer(const Config& c, const LatentHeads& heads, Rotary rotation, std::size_t default_heads) {
  if (heads.query_rank == 0) c.refuse_key("q_lora_rank");
  Indexer indexer;
  indexer.heads = c.count("index_n_heads", 1, kernels::FloatKernels::most_index_heads, default_heads);
  indexer.query_rank = heads.query_rank;
  indexer.kept = c.count("index_topk", 1, Config::max_width, 2048);
  PooledKeys& keys = indexer.keys;
  keys.width =
      c.count("index_head_dim", std::max<std::size_t>(1, rotation.width), kernels::FloatKernels::widest_index_key, 128);
  keys.projection = "wk.weight";
  keys.norm_name = "k_norm";
  keys.norm = {1e-6F};
  keys.normed = PooledKeys::Normed::layer_before;
  keys.rotary = std::move(rotation);
  return indexer;
}

Attention indexed_latent_attention(const Config& c, const Rotary& rotation, std::size_t default_query_rank,
                                   std::size_t default_index_heads) {
  marked_layers(c, "layer_types", "indexed_attention", "deepseek_sparse_attention");  // refuses any other kind
  Attention attention = rotated_latent_attention(c, rotation, default_query_rank);
  attention.indexer = latent_indexer(c, *attention.heads.get_if<LatentHeads>(), rotation, default_index_heads);
  return attention;
}

std::vector<bool> layers_sharing_choices(const Config& c) {
  const std::size_t period = std::max<std::size_t>(1, c.count("index_topk_freq", 0, Config::max_width, 1));
  const std::size_t offset = c.count("index_skip_topk_offset", 0, Config::max_width, 2);
  const char* key = c.has("indexer_types") || !c.has("index_topk_pattern") ? "indexer_types" : "index_topk_pattern";
  const std::vector<std::string> listed = c.texts(key);
  std::vector<bool> shares;
  if (listed.size() == 1 && listed[0].size() == layer_count(c) &&
      listed[0].find_first_not_of("FS") == std::string::npos) {
    for (const char letter : listed[0]) shares.push_back(letter == 'S');
  } else {
    shares = marked_layers(c, key, "full", "shared");
  }
  for (std::size_t layer = shares.size(); layer < layer_count(c); ++layer) {
    shares.push_back(layer >= offset && (layer + 1 - offset) % period != 0);
  }
  return shares;
}

Mixture biased_mixture(const Config& c, RoutingDefaults defaults, kernels::Activation shared_activation) {
  for (const char* key : {"scoring_func", "score_function"}) c.require(key, R"("sigmoid")");
  c.require("topk_method", R"("noaux_tc")");
  const std::size_t count =
      c.count(c.either({"n_routed_experts", "num_experts", "num_local_experts"}), 1, container::max_experts);
  Router router{.count = count,
                .top_k = c.count(c.either({"num_experts_per_tok", "num_experts_per_token"}), 1,
                                 std::min(count, most_chosen_experts)),
                .scores = Router::Scores::sigmoid,
                .choice_bias = "gate.e_score_correction_bias",
                .renormalise = c.flag(c.either({"norm_topk_prob", "moe_renormalize"}), !c.is_null("norm_topk_prob")),
                .scale = c.number("routed_scaling_factor", defaults.scale)};
  router.groups = expert_groups(c, router, defaults.groups);

  const std::size_t inner = c.count("moe_intermediate_size", 1);
  Mixture mixture{.router = router, .experts = {.inner = inner, .layouts = usual_expert_layouts()}};
  const std::size_t shared = c.count(c.either({"n_shared_experts", "num_shared_experts"}), 0, 64, 1);
  if (shared > 0) mixture.shared = GatedMlp{"shared_experts", shared * inner, shared_activation};
  return mixture;
}

std::vector<bool> sparse_layers(const Config& c, std::size_t default_dense_layers) {
  const std::size_t dense_layers = c.count("first_k_dense_replace", 0, Config::max_width, default_dense_layers);
  std::vector<bool> is_sparse = marked_layers(c, "mlp_layer_types", "dense", "sparse");
  while (is_sparse.size() < layer_count(c)) is_sparse.push_back(is_sparse.size() >= dense_layers);
  return is_sparse;
}

ModelSpec dense_then_sparse(const Config& c, Norm norm, const Attention& attention, const Mixture& mixture,
                            std::size_t default_dense_layers) {
  ModelSpec model = decoder(c, norm);
  for (const bool is_sparse : sparse_layers(c, default_dense_layers)) {
    model.add_layer(norm, attention, is_sparse ? Part(mixture) : GatedMlp{.inner = c.count("intermediate_size", 1)});
  }
  return model;
}

}  // namespace waste::families
