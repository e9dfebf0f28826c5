#pragma once
// The tokens that a conversion is calibrated on.

#include <cstddef>
#include <string_view>
#include <vector>

#include "chat/format.hpp"
#include "model/inventory.hpp"
#include "model/spec.hpp"

namespace waste::convert {

using Sequences = std::vector<std::vector<Token>>;

/// Of `text` in windows, or if that is empty of the built-in text, whose conversations are in `format` unless it is
/// null. Only as many tokens are taken as the model has use for, and as its activations have memory for.
Sequences calibration_sequences(std::string_view text, const text::Vocabulary& vocabulary, const chat::Format* format,
                                const model::ModelSpec& spec, const model::Inventory& inventory);

/// The most tokens that can be carried through such a model.
std::size_t calibration_capacity(const model::ModelSpec& spec, const model::Inventory& inventory);

}  // namespace waste::convert
