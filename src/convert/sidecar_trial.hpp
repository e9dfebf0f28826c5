#pragma once

#include <memory>
#include <optional>

#include "chat/format.hpp"
#include "convert/sidecars.hpp"

namespace waste::convert {

struct TriedTokenizer {
  std::optional<text::Vocabulary> vocabulary;
  /// Null if there is none that can be used. Its date is fixed, so that a container does not depend on the day.
  std::unique_ptr<const chat::Format> format;
};

/// Opens the files as the engine will, from a temporary directory. Throws, naming `source`, if the tokenizer, the end
/// tokens or the vision tower cannot be used or do not fit the model. A chat format that is only unknown is noted,
/// since a chat.json can still describe it.
TriedTokenizer try_sidecars(const Sidecars& files, const model::ModelSpec& spec, const container::Manifest& manifest,
                            const checkpoint::Source& source, const Notes& note);

}  // namespace waste::convert
