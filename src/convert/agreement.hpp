#pragma once

#include <span>
#include <stop_token>

#include "convert/steps.hpp"

namespace waste::convert {

/// Throws, naming a tensor, if the checkpoint holds one that no step reads and that would have changed the answers.
/// These are left out, and nothing else: rotary tables, which follow from the config; multi-token prediction layers,
/// which only draft; a quantiser's notes; and a tied head that equals the embedding, which is read to see that it does.
void require_every_tensor_used(const checkpoint::Checkpoint& checkpoint, const container::Manifest& manifest,
                               std::span<const Step> steps, const std::stop_token& stop);

}  // namespace waste::convert
