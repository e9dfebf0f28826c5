#pragma once
// The way into the families. No other folder names one.

#include <string>
#include <string_view>
#include <vector>

#include "model/spec.hpp"
#include "support/json.hpp"

namespace waste::families {

/// The model that a config describes. `config` is in the manifest's flat or flattened form. Throws, naming `source` and
/// the key, if the family is unknown, a value is wrong, or a setting asks for mathematics that no part computes.
model::ModelSpec specify(const Json& config, std::string_view source);

/// The control tokens for a model of noise: its family's, or else some that have a chat format.
std::vector<std::string> noise_markers(const model::ModelSpec& spec);

/// Whether `text` is the RankedVocabulary::chat_json of some family, and so not a user's own work.
bool is_stock_chat_json(std::string_view text);

}  // namespace waste::families
