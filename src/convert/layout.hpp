#pragma once
// The container that a checkpoint becomes.

#include "checkpoint/checkpoint.hpp"
#include "container/manifest.hpp"
#include "convert/convert.hpp"
#include "model/checkpoint_plan.hpp"

namespace waste::convert {

/// All that follows from config.json alone.
struct ModelDescription {
  container::FlatConfig flat;
  model::CheckpointPlan plan;
};

/// Throws, naming `source`, if the model is unsupported.
ModelDescription describe_model(const Json& config, std::string_view source);

/// Chooses each trunk tensor's format and place. Throws if a tensor that the config calls for is missing or misshapen.
container::Manifest lay_out_container(const ModelDescription& model, const checkpoint::Checkpoint& checkpoint,
                                      const kernels::ExpertFormat& format, std::size_t trunk_bits);

/// Whether a tensor belongs to the vision tower or its projector.
bool is_vision_tensor(std::string_view name);

}  // namespace waste::convert
