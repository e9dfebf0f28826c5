#include "cli/input/text_pieces.hpp"

#include <cstddef>

#include "support/sizes.hpp"
#include "support/utf8.hpp"

namespace waste::cli {
namespace {

std::size_t piece_length(std::string_view text) {
  constexpr std::size_t longest = 64 * kib;
  if (text.size() <= longest) return text.size();
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(text[at]); };
  for (std::size_t at = longest; at > 1; --at) {
    if (byte(at) == ' ' && byte(at - 1) > ' ' && byte(at - 1) < 0x7f) return at;
  }
  for (std::size_t at = longest; at > 1; --at) {
    if (byte(at - 1) == '\n' && byte(at - 2) > ' ' && byte(at) > ' ') return at;
  }
  return valid_utf8_prefix(text.substr(0, longest));
}

}  // namespace

std::string_view take_piece(std::string_view& text) {
  const std::string_view piece = text.substr(0, piece_length(text));
  text.remove_prefix(piece.size());
  return piece;
}

}  // namespace waste::cli
