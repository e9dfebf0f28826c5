#pragma once

#include <filesystem>

#include "cli/flags/engine_flags.hpp"

namespace waste::cli {

/// The options for a `reference` that is to be open beside the model of `flags`. The two and the reference's logits
/// share one budget, so this lowers that of `flags`. Throws if they cannot be compared, or do not fit.
EngineOptions share_with_reference(EngineFlags& flags, const std::filesystem::path& reference);

}  // namespace waste::cli
