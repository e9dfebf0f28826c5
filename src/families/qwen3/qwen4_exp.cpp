// Qwen3.8-Flash-Next: Qwen3.5's parts on gated residual streams, with attention over chosen blocks and an n-gram table.

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "families/qwen3/gated_streams.hpp"
#include "families/qwen3/ngram_embedding.hpp"
#include "families/qwen3/qwen3.hpp"

namespace waste::families {
namespace {

constexpr std::size_t most_ngram_tables = 8;

Attention flash_next_attention(const Config& c, Norm norm) {
  Attention attention = qwen_gated_attention(c, norm);
  c.require("indexer_kv_heads", "1");
  Indexer& indexer = attention.indexer.emplace();
  indexer.heads = c.count("indexer_n_heads", 1, kernels::FloatKernels::most_index_heads);
  indexer.query = "index_qk_proj";
  indexer.query_norm = "q_layernorm";
  indexer.weights.clear();
  PooledKeys& keys = indexer.keys;
  keys.width = c.count("indexer_head_dim", std::max<std::size_t>(1, attention.rotary.width),
                       kernels::FloatKernels::widest_index_key);
  keys.group = c.count("indexer_compress_ratio", 1, most_pooled_positions);
  keys.norm_name = "k_layernorm";
  keys.norm = norm;
  keys.rotary = attention.rotary;
  indexer.kept = kept_groups(c, "indexer_budget", 0, keys.group);
  return attention;
}

NgramHash ngram_hash(const Config& c, const ModelSpec& model, std::size_t table) {
  const std::vector<std::size_t> end_tokens = c.token_ids("eos_token_id");
  if (end_tokens.empty() || end_tokens[0] >= model.vocab)
    c.refuse("ple_layer_ids needs an eos_token_id in the vocabulary");
  return NgramHash::of({.longest = c.count("ngram_size", 2, most_looked_at_tokens, 3),
                        .heads_per_length = c.count("heads_per_ngram", 1, 16, 8),
                        .least_head_rows = c.count("ngram_vocab_size_base", 1, std::size_t{1} << 28, 20'000'000),
                        .vocab = model.vocab,
                        .seed = c.count("seed", 0, std::size_t{1} << 53, 1234),
                        .end_token = static_cast<Token>(end_tokens[0])},
                       table);
}

/// A checkpoint cuts the padded table into equal shards.
std::vector<NgramEmbedding::Piece> published_pieces(const Config& c, const NgramHash& hash) {
  const std::size_t rows =
      round_up(hash.rows(), c.count("make_ngram_vocab_size_divisible_by", 1, Config::max_width, 128));
  const std::size_t each = divide_up(rows, c.count("split_ngram_parts", 1, 4096, 512));
  std::vector<NgramEmbedding::Piece> pieces;
  for (std::size_t first = 0; first < rows; first += each) {
    pieces.push_back({fmt::format("ngram_embedding.shard_{}", pieces.size()), std::min(each, rows - first)});
  }
  return pieces;
}

/// WASTE cuts it into its heads, and copies the hash's numbers into the config.
std::vector<NgramEmbedding::Piece> waste_pieces(const Config& c, const NgramHash& hash) {
  c.require("ple_layer_multipliers", fmt::format("{}", hash.multipliers));
  c.require("ple_head_vocab_sizes", fmt::format("{}", hash.sizes));
  c.require("ple_head_offsets", fmt::format("{}", hash.offsets));
  std::vector<NgramEmbedding::Piece> pieces;
  pieces.reserve(hash.heads());
  for (const std::uint64_t rows : hash.sizes) pieces.push_back({fmt::format("ngram_head.{}", pieces.size()), rows});
  return pieces;
}

void add_ngram_embedding(const Config& c, const GatedStreams& streams, std::size_t layer, ModelSpec& model) {
  const NgramHash hash =
      ngram_hash(c, model, std::distance(streams.direct_layers.begin(), streams.direct_layers.find(layer)));
  const std::size_t width = c.count("ple_embed_dim", 1, Config::max_width, model.hidden);
  if (width % hash.heads() != 0) c.refuse("the n-gram heads do not divide ple_embed_dim");
  const std::vector<NgramEmbedding::Piece> pieces =
      c.has("ple_head_vocab_sizes") ? waste_pieces(c, hash) : published_pieces(c, hash);
  const std::size_t taps = c.count("ple_conv_kernel_size", 1, 64, 4);
  const NgramEmbedding embedding{hash, pieces, width / hash.heads(), streams.streams, taps, streams.norm};
  model.layers[layer].insert(model.layers[layer].begin(), {"", streams.norm, embedding});

  const std::string scope = fmt::format("{}.{}.ple.ple_embedding.", model.layer_scope, layer);
  model.implied.push_back({scope + "layer_multipliers", hash.multipliers});
  model.implied.push_back({scope + "ngram_heads_vocab_sizes", hash.sizes});
  model.implied.push_back({scope + "ngram_heads_offsets", hash.offsets});
  Fusion& whole = model.fusions.emplace_back(Fusion{scope + "ngram_embedding.weight"});
  for (const NgramEmbedding::Piece& piece : pieces) whole.parts.push_back(scope + piece.name + ".weight");
}

}  // namespace

ModelSpec qwen4_exp(const Config& c) {
  DeltaNet linear = qwen_delta_net(c, DeltaNet::Inputs::plain);
  linear.sigmoid_gate = c.text("output_gate_type") == "sigmoid";
  if (!linear.sigmoid_gate) c.require("output_gate_type", R"("silu")");
  const Norm norm{.epsilon = linear.norm.epsilon, .offset = 1};
  const Attention attention = flash_next_attention(c, norm);
  const Mixture mixture = qwen_mixture(c, c.flag("norm_topk_prob", true));
  GatedStreams streams{c.count("hc_count", 2, 16, 4), c.count("hc_lowrank", 1, Config::max_width, 320), norm};
  for (const std::size_t from_one : c.count_set("ple_layer_ids")) {
    if (from_one < 1 || from_one > layer_count(c) || streams.direct_layers.size() == most_ngram_tables)
      c.refuse_key("ple_layer_ids");
    streams.direct_layers.insert(from_one - 1);
  }

  ModelSpec model = decoder(c, norm);
  model.other_media = {"visual"};
  model.residual = streams;
  model.head.norm_name.clear();
  for (const bool attends : indexed_layers(c, c.count("full_attention_interval", 1, Config::max_width, 4))) {
    model.layers.push_back({{"", norm, attends ? Part(attention) : linear}, {"", norm, mixture}});
  }
  for (const std::size_t layer : streams.direct_layers) add_ngram_embedding(c, streams, layer, model);
  return model;
}

}  // namespace waste::families
