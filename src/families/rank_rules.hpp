#pragma once

#include <filesystem>

#include "container/manifest.hpp"
#include "text/vocabulary.hpp"

namespace waste::families {

/// Those of a container whose tokenizer.json WASTE rewrote as ranks; otherwise null. Throws if it has ranks whose rules
/// are not known, since others would give plausible, wrong tokens.
const text::RankRules* rank_rules(const std::filesystem::path& container, const container::Manifest& manifest);

}  // namespace waste::families
