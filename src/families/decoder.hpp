#pragma once
// What a family is written with: the parts, and readers for the keys that most configs share.

#include <cstddef>
#include <vector>

#include "model/config.hpp"
#include "model/parts/attention.hpp"
#include "model/parts/mixture.hpp"
#include "model/spec.hpp"

namespace waste::families {

using namespace model;
using model::Part;  // not a message's

/// The families: each a pure function of its config, listed by model_type in families.cpp.
ModelSpec granite_moe(const Config& c);
ModelSpec kimi(const Config& c);
ModelSpec llama(const Config& c);
ModelSpec olmoe(const Config& c);
ModelSpec qwen3_moe(const Config& c);

inline constexpr std::size_t most_heads = std::size_t{1} << 16;
inline constexpr std::size_t most_chosen_experts = 64;
/// The attention kernels' limit.
inline constexpr std::size_t widest_head = 4096;

std::size_t layer_count(const Config& c);
Norm rms_norm(const Config& c, float default_epsilon);

/// Sizes, end tokens, the trained length, the embedding and the head. The family adds the layers.
ModelSpec decoder(const Config& c, Norm norm);

/// Refuses sliding windows.
GroupedHeads grouped_heads(const Config& c);
/// Rotation of whole heads. Refuses scaled and partial rotation, in each of the places where configs ask for it.
Rotary rotary(const Config& c, std::size_t head_width);

/// The best few of a softmax.
Router softmax_router(const Config& c, bool renormalise);
/// As most releases keep experts, and as transformers holds them in memory.
std::vector<ExpertLayout> usual_expert_layouts();

}  // namespace waste::families
