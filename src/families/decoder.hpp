#pragma once
// What a family is written with: the parts, and readers for the keys that most configs share.

#include <cstddef>
#include <string_view>
#include <vector>

#include "families/rotation.hpp"
#include "model/config.hpp"
#include "model/parts/attention.hpp"
#include "model/parts/mixture.hpp"
#include "model/spec.hpp"

namespace waste::families {

using namespace model;
using model::Part;  // not a message's

/// The families: each a pure function of its config, listed by model_type in families.cpp.
ModelSpec deepseek_v3(const Config& c);
ModelSpec deepseek_v32(const Config& c);
ModelSpec deepseek_v4(const Config& c);
ModelSpec gemma4(const Config& c);
ModelSpec glm4_moe(const Config& c);
ModelSpec glm4_moe_lite(const Config& c);
ModelSpec glm5_next(const Config& c);
ModelSpec glm_moe_dsa(const Config& c);
ModelSpec gpt_oss(const Config& c);
ModelSpec granite_moe(const Config& c);
ModelSpec kimi(const Config& c);
ModelSpec kimi_k2(const Config& c);
ModelSpec ling3(const Config& c);
ModelSpec llama(const Config& c);
ModelSpec mimo_v2(const Config& c);
ModelSpec minimax_m2(const Config& c);
ModelSpec minimax_m3(const Config& c);
ModelSpec mixtral(const Config& c);
ModelSpec olmoe(const Config& c);
ModelSpec qwen3(const Config& c);
ModelSpec qwen3_5(const Config& c);
ModelSpec qwen3_5_moe(const Config& c);
ModelSpec qwen3_moe(const Config& c);
ModelSpec qwen3_next(const Config& c);
ModelSpec qwen4_exp(const Config& c);

inline constexpr std::size_t most_heads = std::size_t{1} << 16;
inline constexpr std::size_t most_chosen_experts = 64;
inline constexpr std::size_t most_shards = 64;
inline constexpr std::size_t most_pooled_positions = 256;
/// The attention kernels' limit.
inline constexpr std::size_t widest_head = 4096;

std::size_t layer_count(const Config& c);
Norm rms_norm(const Config& c, float default_epsilon);

/// Sizes, end tokens, the trained length, the embedding and the head. The family adds the layers.
ModelSpec decoder(const Config& c, Norm norm, bool tied_by_default = false);

/// For each layer, whether the list `key` calls it `marked` rather than `usual`. Empty if there is no list.
std::vector<bool> marked_layers(const Config& c, std::string_view key, std::string_view usual, std::string_view marked);
/// For each layer, whether the list `key` of `within` has 1 rather than 0. Empty if there is no list.
std::vector<bool> flagged_layers(const Config& c, const Config& within, std::string_view key);
/// Whether each layer has full attention rather than the `other` kind: as layer_types says, or else each `period`-th.
std::vector<bool> full_attention_layers(const Config& c, std::string_view other, std::size_t period);
/// The same of attention with an indexer among linear layers, by any of the names that layer_types has had for it.
std::vector<bool> indexed_layers(const Config& c, std::size_t period);
/// The groups of positions that make up an indexer's budget `key`. A `fallback` of 0 makes the key required.
std::size_t kept_groups(const Config& c, std::string_view key, std::size_t fallback, std::size_t group);

/// The sizes alone. Without a `default_width`, the heads share the hidden size.
GroupedHeads head_sizes(const Config& c, std::size_t default_width = 0);
/// The same, for a family whose layers all have full attention: refuses a config that asks for others.
GroupedHeads grouped_heads(const Config& c, std::size_t default_width = 0);
LatentHeads latent_heads(const Config& c, Norm norm, std::size_t default_query_rank = 0);
/// With biases on all four projections if attention_bias says so.
Attention biased_attention(const Config& c, GroupedHeads heads, Rotary rotation, bool biased_by_default = false);

/// The best few of a softmax.
Router softmax_router(const Config& c, bool renormalise, std::string_view top_k_key = "num_experts_per_tok");
/// As most releases keep experts, and as transformers holds them in memory.
std::vector<ExpertLayout> usual_expert_layouts();
/// The same, for releases that call an expert's matrices w1, w3 and w2.
std::vector<ExpertLayout> numbered_expert_layouts();
/// transformers keeps KDA's decay in a scope of its own, and its three convolutions in one tensor.
void respell_kda(ModelSpec& model);
/// Has each layer's matrix `name` read as `count` matrices NAME.0, NAME.1 and so on, each with its rows of the scales.
void split_into_shards(ModelSpec& model, std::string_view name, std::size_t count);
/// A dense block of intermediate_size. It is the sum of its slices, so they stream as experts that are all chosen.
Mixture sliced_block(const Config& c, kernels::Activation activation = {});

}  // namespace waste::families
