#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "model/model.hpp"

namespace waste::model {

/// Each adds the layers and the head to a model whose sizes and embedding are set.
void assemble_kimi(const Config& config, Model& model);
void assemble_granite_moe(const Config& config, Model& model);
void assemble_olmoe(const Config& config, Model& model);
void assemble_qwen3_moe(const Config& config, Model& model);
void assemble_llama(const Config& config, Model& model);

struct Family {
  std::string_view model_type;
  void (*assemble)(const Config&, Model&);
  float default_epsilon;
};

inline constexpr std::array<Family, 5> families{{
    {"kimi_linear", assemble_kimi, 1e-5F},
    {"granitemoe", assemble_granite_moe, 1e-6F},
    {"olmoe", assemble_olmoe, 1e-5F},
    {"qwen3_moe", assemble_qwen3_moe, 1e-6F},
    {"llama", assemble_llama, 1e-6F},
}};

inline constexpr std::size_t most_heads = std::size_t{1} << 16;
inline constexpr std::size_t most_experts = std::size_t{1} << 16;
inline constexpr std::size_t most_chosen_experts = 64;
/// The attention kernels' limit.
inline constexpr std::size_t widest_head = 4096;

inline std::string layer_scope(std::size_t layer) { return "model.layers." + std::to_string(layer) + "."; }

/// For checkpoints with a tensor per expert and matrix, named `scope`, the expert's number, then one of `names`.
inline ExpertSources separate_experts(const RoutedExperts& experts, const char* scope,
                                      std::array<const char*, 3> names) {
  return [scope, names, wide = experts.width, inner = experts.intermediate](std::size_t layer, std::size_t expert) {
    const std::string base = layer_scope(layer) + scope + std::to_string(expert) + ".";
    return std::array<ExpertSource, 3>{
        {{base + names[0], {inner, wide}}, {base + names[1], {inner, wide}}, {base + names[2], {wide, inner}}}};
  };
}

}  // namespace waste::model
