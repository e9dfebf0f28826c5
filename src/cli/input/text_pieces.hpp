#pragma once

#include <string_view>

namespace waste::cli {

/// Takes up to 64 KiB from the front of valid UTF-8, so that a long text can be encoded in little memory. The cut is
/// before a space or after a line, where tokenizers cut too, unless there is no such place in the piece.
std::string_view take_piece(std::string_view& text);

}  // namespace waste::cli
