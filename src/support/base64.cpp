#include "support/base64.hpp"

#include <nettle/base64.h>

#include <cstdint>

namespace waste {

std::string encode_base64(std::string_view bytes) {
  std::string text(BASE64_ENCODE_RAW_LENGTH(bytes.size()), '\0');
  base64_encode_raw(text.data(), bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
  return text;
}

std::optional<std::string> decode_base64(std::string_view text) {
  base64_decode_ctx context;
  text.find_first_of("-_") == std::string_view::npos ? base64_decode_init(&context) : base64url_decode_init(&context);
  std::string bytes(BASE64_DECODE_LENGTH(text.size()), '\0');
  std::size_t length = bytes.size();
  auto* out = reinterpret_cast<std::uint8_t*>(bytes.data());
  // In place of base64_decode_final(), which insists on padding: six bits left over are a digit without a byte.
  if (base64_decode_update(&context, &length, out, text.size(), text.data()) == 0 || context.bits == 6) {
    return std::nullopt;
  }
  bytes.resize(length);
  return bytes;
}

}  // namespace waste
