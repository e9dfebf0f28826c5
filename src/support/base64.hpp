#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace waste {

std::string encode_base64(std::string_view bytes);

/// Accepts either alphabet, with or without padding and white space. Nothing if `text` is not base64.
std::optional<std::string> decode_base64(std::string_view text);

}  // namespace waste
