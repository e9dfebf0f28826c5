#pragma once

#include "convert/sidecars.hpp"

namespace waste::convert {

/// Opens the files as the engine will, from a temporary directory. Throws, naming `source`, if the tokenizer, the end
/// tokens or the vision tower cannot be used or do not fit the model. A chat format that is only unknown is noted,
/// since a chat.json can still describe it.
void try_sidecars(const Sidecars& files, const model::ModelSpec& spec, const container::Manifest& manifest,
                  const checkpoint::Source& source, const Notes& note);

}  // namespace waste::convert
