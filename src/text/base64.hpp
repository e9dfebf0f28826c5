#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace waste::text {

std::string encode_base64(std::string_view bytes);

/// Accepts either alphabet, with or without padding and line breaks. Nothing if `text` is not base64.
std::optional<std::string> decode_base64(std::string_view text);

}  // namespace waste::text
