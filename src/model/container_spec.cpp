#include "model/container_spec.hpp"

namespace waste::model {

kernels::TrunkFormat trunk_format(TensorRole role, std::size_t trunk_bits) {
  if (role == TensorRole::vector) return kernels::TrunkFormat::f32;
  if (role != TensorRole::matrix || trunk_bits == 8) return kernels::TrunkFormat::q8g;
  return trunk_bits == 3 ? kernels::TrunkFormat::q3g : kernels::TrunkFormat::q4g;
}

container::ContainerSpec container_spec(const CheckpointPlan& plan, const container::FlatConfig& config,
                                        const kernels::ExpertFormat& format, std::size_t trunk_bits) {
  container::ContainerSpec spec{.architecture = plan.architecture,
                                .prefix = config.prefix,
                                .config = config.config,
                                .is_kimi = plan.is_kimi,
                                .format = format,
                                .shape = {plan.expert_width, plan.expert_intermediate},
                                .experts = plan.experts,
                                .moe_layers = plan.moe_layers};
  for (const TensorNeed& need : plan.trunk) {
    spec.trunk.push_back({config.prefix + need.name, need.shape, trunk_format(need.role, trunk_bits)});
  }
  return spec;
}

}  // namespace waste::model
