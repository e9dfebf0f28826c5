#pragma once
// The small files beside a container's weights: tokenizer, chat format and image settings.

#include <map>
#include <string>
#include <string_view>

#include "convert/layout.hpp"

namespace waste::convert {

/// Contents by file name.
using Sidecars = std::map<std::string, std::string>;

/// Throws if a file that they come from is malformed.
Sidecars make_sidecars(const checkpoint::Source& source, const ModelDescription& model,
                       const container::Manifest& manifest, const Notes& note);

/// Whether make_sidecars() gives a file of this name for any model.
bool is_sidecar(std::string_view file);

}  // namespace waste::convert
