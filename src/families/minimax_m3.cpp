// MiniMax M3: 1 + weight norms, gpt-oss's activation, and an indexer that chooses blocks for each key head.

#include "families/decoder.hpp"

namespace waste::families {
namespace {

/// The publisher nests the settings; transformers saves them at the top, under other names.
Indexer block_indexer(const Config& c, const GroupedHeads& heads, const Rotary& rotation, Norm norm) {
  const Config sparse = c.child("sparse_attention_config");
  sparse.require("use_sparse_attention", "true");
  sparse.require("sparse_score_type", R"("max")");
  sparse.require("sparse_init_block", "0");
  const auto count = [&](const char* nested, const char* flat, std::size_t low, std::size_t high, std::size_t usual) {
    return sparse.has(nested) ? sparse.count(nested, low, high) : c.count(flat, low, high, usual);
  };
  Indexer indexer;
  indexer.scope = "";
  indexer.heads = count("sparse_num_index_heads", "index_n_heads", 1, Choice::most_lists, 4);
  if (indexer.heads != heads.key_heads) c.refuse("the indexer's heads are not as many as num_key_value_heads");
  indexer.query = "index_q_proj";
  indexer.query_norm = "index_q_norm";
  indexer.weights = "";
  indexer.keys.width =
      count("sparse_index_dim", "index_head_dim", rotation.width, kernels::FloatKernels::widest_index_key, 128);
  indexer.keys.projection = "index_k_proj.weight";
  indexer.keys.norm_name = "index_k_norm";
  indexer.keys.norm = norm;
  indexer.keys.rotary = rotation;
  indexer.chooses = Indexer::Chooses::blocks;
  indexer.block = count("sparse_block_size", "index_block_size", 1, Config::max_width, 128);
  const std::size_t blocks = count("sparse_topk_blocks", "index_topk_blocks", 1, 4096, 16);
  indexer.own_blocks = count("sparse_local_block", "index_local_blocks", 1, blocks, 1);
  indexer.kept = blocks - indexer.own_blocks;
  return indexer;
}

Mixture m3_mixture(const Config& c, kernels::Activation activation) {
  c.require("scoring_func", R"("sigmoid")");
  c.require("use_routing_bias", "true");
  c.require("n_shared_experts", "1");
  Mixture mixture;
  mixture.scope = "block_sparse_moe";
  mixture.router = softmax_router(c, true);
  mixture.router.scores = Router::Scores::sigmoid;
  mixture.router.choice_bias = "e_score_correction_bias";
  mixture.router.scale = c.number("routed_scaling_factor", 2);
  mixture.experts.inner = c.count("intermediate_size", 1);
  mixture.experts.activation = activation;
  mixture.experts.layouts = numbered_expert_layouts();
  const std::size_t shared = c.count("shared_intermediate_size", 1, Config::max_width, 3072);
  mixture.shared = GatedMlp{"shared_experts", shared, activation};
  return mixture;
}

/// From the names that transformers holds in memory to the publisher's.
void respell_m3(ModelSpec& model) {
  model.respellings = {{".indexer.", ".index_"},
                       {".mlp.gate.e_score_correction_bias", ".block_sparse_moe.e_score_correction_bias"},
                       {".mlp.gate.", ".block_sparse_moe.gate."},
                       {".mlp.experts.", ".block_sparse_moe.experts."},
                       {".mlp.shared_experts.", ".block_sparse_moe.shared_experts."}};
  model.fusions = {{".gate_up_proj.weight", {".gate_proj.weight", ".up_proj.weight"}}};
}

}  // namespace

ModelSpec minimax_m3(const Config& c) {
  for (const char* key : {"use_qk_norm", "use_gemma_norm"}) c.require(key, "true");
  c.require("qk_norm_type", R"("per_head")");
  c.require("attention_output_gate", "false");
  if (c.text("hidden_act", "silu") != "swigluoai") c.require("hidden_act", R"("silu")");  // as transformers saves it
  c.ignore({"first_k_dense_replace"});
  Norm norm = rms_norm(c, 1e-6F);
  norm.offset = 1;
  const kernels::Activation activation{.kind = kernels::Activation::Kind::clamped_inputs,
                                       .limit = c.positive("swiglu_limit", 7),
                                       .slope = c.positive("swiglu_alpha", 1.702F)};
  GroupedHeads heads = head_sizes(c, 128);
  heads.query_key_norm = {GroupedHeads::QueryKeyNorm::Span::each_head, norm};
  const auto turning = static_cast<float>(c.count("rotary_dim", 2, heads.width, heads.width));
  const Rotary rotation = rotary(c, heads.width, {5e6F, turning / static_cast<float>(heads.width)});
  const Mixture mixture = m3_mixture(c, activation);
  const GatedMlp dense{"mlp", c.count("dense_intermediate_size", 1, Config::max_width, 12288), activation};

  std::vector<bool> indexed = flagged_layers(c, c.child("sparse_attention_config"), "sparse_attention_freq");
  if (c.has("layer_types")) indexed = marked_layers(c, "layer_types", "full_attention", "indexed_attention");
  std::vector<bool> sparse = flagged_layers(c, c, "moe_layer_freq");
  if (c.has("mlp_layer_types")) sparse = marked_layers(c, "mlp_layer_types", "dense", "sparse");

  ModelSpec model = decoder(c, norm);
  model.architecture = "minimax_m3";
  model.other_media = {"vision_tower", "multi_modal_projector", "patch_merge_mlp"};
  respell_m3(model);
  for (std::size_t layer = 0; layer < layer_count(c); ++layer) {
    Attention attention{.heads = heads, .rotary = rotation};
    if (!indexed.empty() && indexed[layer]) attention.indexer = block_indexer(c, heads, rotation, norm);
    model.add_layer(norm, attention, sparse.empty() || sparse[layer] ? Part(mixture) : dense);
  }
  return model;
}

}  // namespace waste::families
