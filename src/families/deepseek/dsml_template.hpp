#pragma once

#include <string>

#include "text/vocabulary.hpp"

namespace waste::chat {

/// DeepSeek V3.2 and V4 come with a Python encoder and no template. This is one that writes the same prompts, for
/// whichever of the two the vocabulary is; empty if it is neither's.
std::string dsml_template(const text::Vocabulary& vocabulary);

}  // namespace waste::chat
