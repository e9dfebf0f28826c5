#pragma once
// DeepSeek V3's attention and experts, which Kimi K2, GLM and Ling took up.

#include <cstddef>
#include <vector>

#include "families/decoder.hpp"

namespace waste::families {

/// Latent attention whose shared key rotates, in adjacent pairs unless rope_interleave is false.
Attention rotated_latent_attention(const Config& c, Rotary rotation, std::size_t default_query_rank);

/// The indexer of latent attention, as the index_ keys describe it: a key for each position, with LayerNorm.
Indexer latent_indexer(const Config& c, const LatentHeads& heads, Rotary rotation, std::size_t default_heads);
/// rotated_latent_attention() with that indexer, for a family that has it in every layer.
Attention indexed_latent_attention(const Config& c, const Rotary& rotation, std::size_t default_query_rank,
                                   std::size_t default_index_heads);
/// Whether each layer repeats an earlier layer's choice: as indexer_types says, or a pattern, or a period.
std::vector<bool> layers_sharing_choices(const Config& c);

struct RoutingDefaults {
  Router::Groups groups;
  float scale = 1;
};

/// Sigmoid scores, a bias and groups that sway only the choice, and shared experts.
Mixture biased_mixture(const Config& c, RoutingDefaults defaults, kernels::Activation shared_activation = {});

/// Whether each layer has experts: as mlp_layer_types says, or else all but the first few.
std::vector<bool> sparse_layers(const Config& c, std::size_t default_dense_layers);

/// The same attention in every layer, and `mixture` in the sparse ones.
ModelSpec dense_then_sparse(const Config& c, Norm norm, const Attention& attention, const Mixture& mixture,
                            std::size_t default_dense_layers);

}  // namespace waste::families
