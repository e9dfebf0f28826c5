#pragma once
// From the names in a checkpoint to those in a container.

#include <string>
#include <string_view>

#include "model/spec.hpp"

namespace waste::model {

/// `prefix` and then the name that the parts declare, wherever the checkpoint nests its text model and however it
/// spells the name. The name of anything else is unchanged.
std::string container_name(const ModelSpec& spec, std::string_view prefix, std::string_view name);

/// Whether a tensor is in one of ModelSpec::other_media.
bool serves_other_media(const ModelSpec& spec, std::string_view name);

}  // namespace waste::model
