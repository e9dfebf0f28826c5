#pragma once
// The small files beside a container's weights: tokenizer, chat format and image settings.

#include <map>
#include <string>
#include <string_view>

#include "convert/layout.hpp"

namespace waste::convert {

/// Contents by file name.
using Sidecars = std::map<std::string, std::string>;

/// Throws if a file that they come from is malformed, or if the only tokenizer is in a form that is not read.
Sidecars make_sidecars(const checkpoint::Source& source, const ModelDescription& model,
                       const container::Manifest& manifest, bool with_tokenizer, const Notes& note);

/// Whether make_sidecars() gives this chat.json for some model. Any other is the user's own.
bool is_stock_chat_file(std::string_view text);

}  // namespace waste::convert
