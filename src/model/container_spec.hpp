#pragma once

#include <cstddef>

#include "container/writer.hpp"
#include "model/inventory.hpp"
#include "model/spec.hpp"

namespace waste::model {

inline constexpr std::size_t default_expert_bits = 3;
inline constexpr std::size_t default_trunk_bits = 4;

/// Vectors are F32. Routers, the embedding and the head keep 8 bits; other matrices get `trunk_bits`: 3, 4 or 8.
kernels::TrunkFormat trunk_format(TensorRole role, std::size_t trunk_bits);

/// The container that holds the inventory's tensors, in its order.
container::ContainerSpec container_spec(const ModelSpec& model, const Inventory& inventory,
                                        const container::FlatConfig& config, const kernels::ExpertFormat& format,
                                        std::size_t trunk_bits);

}  // namespace waste::model
