#pragma once
// The container that a checkpoint becomes.

#include "checkpoint/block.hpp"
#include "container/manifest.hpp"
#include "convert/convert.hpp"
#include "model/inventory.hpp"
#include "model/spec.hpp"

namespace waste::convert {

/// All that follows from config.json alone.
struct ModelDescription {
  container::FlatConfig flat;
  model::ModelSpec spec;
  model::Inventory inventory;
  Quantization quantization;
};

/// Throws, naming `source`, if the model is unsupported.
ModelDescription describe_model(const Json& config, std::string_view source);

/// A trunk tensor's weights, as rows of `shape`. Floats may have another shape in the checkpoint, as the vision tower's
/// do.
checkpoint::Block find_trunk_block(const checkpoint::Checkpoint& checkpoint, const std::string& name,
                                   const std::vector<std::size_t>& shape);

/// The checkpoint, with its tensors under the names that they have in a container.
checkpoint::Checkpoint open_checkpoint(const checkpoint::Source& source, const Quantization& quantization,
                                       const model::ModelSpec& spec, std::string_view prefix);

/// Chooses each trunk tensor's format and place. Throws if a tensor that the config calls for is missing or misshapen.
container::Manifest lay_out_container(const ModelDescription& model, const checkpoint::Checkpoint& checkpoint,
                                      const kernels::ExpertFormat& format, std::size_t trunk_bits);

}  // namespace waste::convert
