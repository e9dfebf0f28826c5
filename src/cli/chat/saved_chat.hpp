#pragma once
// A transcript as the note of a saved session.

#include <string>
#include <string_view>

#include "cli/chat/transcript.hpp"

namespace waste::cli {

/// A line of JSON, then the bytes of the images.
std::string encode_conversation(const Transcript& transcript);
/// Throws, naming `source`, if encode_conversation() did not make `note`.
Transcript decode_conversation(std::string_view note, std::string_view source);

}  // namespace waste::cli
