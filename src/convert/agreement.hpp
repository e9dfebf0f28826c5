#pragma once

#include <span>

#include "convert/steps.hpp"
#include "model/spec.hpp"

namespace waste::convert {

/// Throws, naming a tensor, if the checkpoint holds one that no step reads and that would have changed the answers.
/// These are left out, and nothing else: rotary tables, which follow from the config; multi-token prediction layers,
/// which only draft, and the towers of other media, both with a note; a quantiser's notes; tensors of no values; and a
/// tied head that equals the embedding, which is read to see that it does.
void require_every_tensor_used(const checkpoint::Checkpoint& checkpoint, const model::ModelSpec& spec,
                               const container::Manifest& manifest, std::span<const Step> steps,
                               const Options& options);

}  // namespace waste::convert
