#pragma once

#include <cstddef>

#include "container/writer.hpp"
#include "model/inventory.hpp"
#include "model/spec.hpp"

namespace waste::model {

inline constexpr std::size_t default_expert_bits = 3;
inline constexpr std::size_t default_trunk_bits = 4;

/// The width at which `convert` keeps each matrix in the checkpoint's own type.
inline constexpr std::size_t lossless_trunk_bits = 16;

/// Vectors are F32. Matrices get `trunk_bits`, which is 3, 4, 8 or 16 (BF16), but routers, tables, the embedding and
/// the head get at least 8.
kernels::TrunkFormat trunk_format(TensorRole role, std::size_t trunk_bits);

/// The container that holds the inventory's tensors, in its order.
container::ContainerSpec container_spec(const ModelSpec& model, const Inventory& inventory,
                                        const container::FlatConfig& config, const kernels::ExpertFormat& format,
                                        std::size_t trunk_bits);

}  // namespace waste::model
