#include "model/container_spec.hpp"

namespace waste::model {

kernels::TrunkFormat trunk_format(TensorRole role, std::size_t trunk_bits) {
  if (role == TensorRole::vector) return kernels::TrunkFormat::f32;
  if (trunk_bits == lossless_trunk_bits) return kernels::TrunkFormat::bf16;
  if (role != TensorRole::matrix || trunk_bits == 8) return kernels::TrunkFormat::q8g;
  return trunk_bits == 3 ? kernels::TrunkFormat::q3g : kernels::TrunkFormat::q4g;
}

container::ContainerSpec container_spec(const ModelSpec& model, const Inventory& inventory,
                                        const container::FlatConfig& config, const kernels::ExpertFormat& format,
                                        std::size_t trunk_bits) {
  const RoutedExperts experts = inventory.experts();
  container::ContainerSpec spec{.architecture = model.architecture,
                                .prefix = config.prefix,
                                .config = config.config,
                                .format = format,
                                .shape = {experts.width, experts.intermediate},
                                .experts = experts.count,
                                .moe_layers = inventory.bank_layers()};
  for (const TensorNeed& need : inventory.trunk) {
    spec.trunk.push_back({config.prefix + need.name, need.shape, trunk_format(need.role, trunk_bits)});
    if (need.role != TensorRole::table) continue;
    spec.trunk.back().group = need.shape.back();
    spec.trunk.back().has_scale_blocks = true;
  }
  return spec;
}

}  // namespace waste::model
