// DeepSeek V4: several residual streams, compressed attention, and first layers whose experts follow from the token.

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "container/manifest.hpp"
#include "families/deepseek/compressed_attention.hpp"
#include "families/deepseek/deepseek_parts.hpp"
#include "families/deepseek/streams.hpp"

namespace waste::families {
namespace {

enum class Compression { none, indexed, heavy };
/// By Compression: what layer_types calls it, and what compress_ratios does.
constexpr std::array<std::string_view, 3> compression_names{"sliding_attention", "compressed_sparse_attention",
                                                            "heavily_compressed_attention"};
constexpr std::array<float, 3> compression_ratios{0, 4, 128};

/// compress_ratios goes on into the layers that only draft.
std::vector<Compression> layer_compressions(const Config& c) {
  const char* key = c.has("layer_types") ? "layer_types" : "compress_ratios";
  std::vector<Compression> kinds;
  const auto add_all = [&](const auto& listed, const auto& known) {
    for (const auto& item : listed) {
      const auto* found = std::find(known.begin(), known.end(), item);
      if (found == known.end()) c.refuse_key(key);
      kinds.push_back(static_cast<Compression>(found - known.begin()));
    }
  };
  if (c.has("layer_types")) {
    add_all(c.texts(key), compression_names);
  } else {
    add_all(c.numbers(key), compression_ratios);
  }
  if (kinds.size() < layer_count(c)) c.refuse(std::string(key) + " lists fewer layers than num_hidden_layers");
  return kinds;
}

std::size_t v4_rotated_width(const Config& c, std::size_t head_width) {
  const float fraction = c.positive("partial_rotary_factor", 0.125F);
  if (fraction > 1) c.refuse_key("partial_rotary_factor");
  const auto implied = static_cast<std::size_t>(fraction * static_cast<float>(head_width) + 1e-3F);
  const std::size_t width = c.count("qk_rope_head_dim", 2, head_width, implied);
  if (width % 2 != 0) c.refuse_key("qk_rope_head_dim");
  return width;
}

/// The publisher's rope_scaling is for the layers that compress, and has no correction of magnitude.
Rotary v4_rotary(const Config& c, std::size_t head_width, bool compresses) {
  const Config parameters = c.child("rope_parameters");
  const bool is_flat = compresses && !parameters.has("compress");
  const Config rope = is_flat ? c.child(c.has("rope_scaling") ? "rope_scaling" : "rope_parameters")
                              : parameters.child(compresses ? "compress" : "main");
  if (is_flat && rope.has("rope_theta")) rope.refuse_key("rope_theta");
  const float theta = compresses ? c.positive("compress_rope_theta", 160000) : c.positive("rope_theta", 10000);
  Rotary rotation = rotary_from(c, rope, v4_rotated_width(c, head_width), {.theta = theta, .ignores_fraction = true});
  rotation.pairs = Rotary::Pairs::adjacent;
  rotation.magnitude = rope.positive("attention_factor", 1);
  return rotation;
}

PooledKeys v4_compressor(const Config& c, const CompressedAttention& attention, Compression kind, std::size_t width) {
  const auto place = static_cast<std::size_t>(kind);
  const std::size_t usual =
      c.child("compress_rates")
          .count(compression_names[place], 1, 4096, static_cast<std::size_t>(compression_ratios[place]));
  PooledKeys keys;
  keys.width = width;
  keys.group = c.count(kind == Compression::indexed ? "compress_rate_csa" : "compress_rate_hca", 1, 4096, usual);
  keys.projection = "compressor.wkv.weight";
  keys.gate = "compressor.wgate.weight";
  keys.gate_bias = "compressor.ape";
  keys.overlaps = kind == Compression::indexed;
  keys.norm_name = "compressor.norm";
  keys.norm = attention.norm;
  keys.rotary = attention.rotary;
  keys.first_rotated = width - attention.rotary.width;
  return keys;
}

CompressedAttention v4_attention(const Config& c, Norm norm, Compression kind) {
  c.require("num_key_value_heads", "1");
  CompressedAttention attention;
  attention.heads = c.count("num_attention_heads", 1, most_heads);
  attention.width = c.count("head_dim", 2, widest_head, 512);
  attention.query_rank = c.count("q_lora_rank", 1, Config::max_width, 1024);
  attention.window = c.count("sliding_window", 1, Config::max_width, 128);
  attention.norm = norm;
  attention.rotary = v4_rotary(c, attention.width, kind != Compression::none);
  attention.output_groups = c.count("o_groups", 1, most_shards, 8);
  attention.output_rank = c.count("o_lora_rank", 1, Config::max_width, 1024);
  if (c.product(attention.heads, attention.width) % attention.output_groups != 0) c.refuse_key("o_groups");
  const std::vector<float> fp8_block = c.child("quantization_config").numbers("weight_block_size");
  if (attention.output_groups > 1 && !fp8_block.empty() &&
      std::fmod(static_cast<float>(attention.output_rank), fp8_block.front()) != 0) {
    c.refuse("o_lora_rank is not a multiple of weight_block_size, so the groups of wo_a would share scales");
  }
  if (kind != Compression::none) attention.compressor = v4_compressor(c, attention, kind, attention.width);
  if (kind != Compression::indexed) return attention;

  Indexer& indexer = attention.indexer.emplace();
  indexer.heads = c.count("index_n_heads", 1, kernels::FloatKernels::most_index_heads, 64);
  indexer.query_rank = attention.query_rank;
  indexer.keys =
      v4_compressor(c, attention, kind,
                    c.count("index_head_dim", attention.rotary.width, kernels::FloatKernels::widest_index_key, 128));
  indexer.chooses = Indexer::Chooses::entries;
  indexer.kept = c.count("index_topk", 1, Config::max_width, 512);
  return attention;
}

Mixture v4_mixture(const Config& c, bool is_by_token) {
  c.require("scoring_func", R"("sqrtsoftplus")");
  c.require("topk_method", R"("noaux_tc")");
  c.require("norm_topk_prob", "true");
  c.require("n_shared_experts", "1");
  Mixture mixture;
  mixture.scope = "ffn";
  Router& router = mixture.router;
  router.count = c.count(c.either({"n_routed_experts", "num_experts", "num_local_experts"}), 1, container::max_experts);
  router.top_k = c.count("num_experts_per_tok", 1, std::min(router.count, most_chosen_experts));
  router.scores = Router::Scores::root_of_softplus;
  router.renormalise = true;
  router.scale = c.number("routed_scaling_factor", 1.5F);
  if (is_by_token) {
    router.token_table = "gate.tid2eid";
  } else {
    router.choice_bias = "gate.bias";
  }
  mixture.experts.inner = c.count("moe_intermediate_size", 1);
  mixture.experts.activation = clamped_swiglu(c);
  mixture.experts.layouts = numbered_expert_layouts();
  mixture.shared = GatedMlp{"shared_experts", mixture.experts.inner, mixture.experts.activation};
  return mixture;
}

/// From transformers' names, of which saving in the original format restores only some, to the publisher's.
void respell_v4(ModelSpec& model) {
  model.respellings.insert(model.respellings.end(), {{"model.", ""},
                                                     {"embed_tokens.", "embed."},
                                                     {"lm_head.", "head."},
                                                     {".input_layernorm.", ".attn_norm."},
                                                     {".post_attention_layernorm.", ".ffn_norm."},
                                                     {".self_attn.", ".attn."},
                                                     {".attn.norm.", ".attn.kv_norm."},
                                                     {".q_a_norm.", ".q_norm."},
                                                     {".q_a_proj.", ".wq_a."},
                                                     {".q_b_proj.", ".wq_b."},
                                                     {".kv_proj.", ".wkv."},
                                                     {".o_a_proj.", ".wo_a."},
                                                     {".o_b_proj.", ".wo_b."},
                                                     {".sinks", ".attn_sink"},
                                                     {".compressor.indexer.scorer.", ".indexer."},
                                                     {".compressor.indexer.wq_b.", ".indexer.wq_b."},
                                                     {".compressor.indexer.", ".indexer.compressor."},
                                                     {".compressor.kv_norm.", ".compressor.norm."},
                                                     {".compressor.gate_proj.", ".compressor.wgate."},
                                                     {".position_bias", ".ape"},
                                                     {".mlp.", ".ffn."},
                                                     {".gate.e_score_correction_bias", ".gate.bias"},
                                                     // GatedMlp declares transformers' names.
                                                     {".shared_experts.w1.", ".shared_experts.gate_proj."},
                                                     {".shared_experts.w3.", ".shared_experts.up_proj."},
                                                     {".shared_experts.w2.", ".shared_experts.down_proj."}});
}

}  // namespace

ModelSpec deepseek_v4(const Config& c) {
  const Norm norm = rms_norm(c, 1e-6F);
  ModelSpec model = decoder(c, norm);
  model.embedding.name = "embed";
  model.layer_scope = "layers";
  model.head.norm_name = "norm";
  model.head.name = "head";
  use_hyper_connections(c, norm, model, "hc_head");
  respell_v4(model);

  const std::vector<Compression> kinds = layer_compressions(c);
  const std::vector<bool> marked = marked_layers(c, "mlp_layer_types", "moe", "hash_moe");
  const std::size_t first_by_token = c.count("num_hash_layers", 0, Config::max_width, 3);
  for (std::size_t layer = 0; layer < layer_count(c); ++layer) {
    const CompressedAttention attention = v4_attention(c, norm, kinds[layer]);
    const Mixture mixture = v4_mixture(c, marked.empty() ? layer < first_by_token : marked[layer]);
    model.layers.push_back({{"attn_norm", norm, attention}, {"ffn_norm", norm, mixture}});
    if (layer == 0) split_into_shards(model, "wo_a", attention.output_groups);
  }
  return model;
}

}  // namespace waste::families
