#pragma once
// Messages as the note of a saved session.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "waste/conversation.hpp"

namespace waste::cli {

/// A line of JSON, then the bytes of the images.
std::string encode_conversation(std::span<const Message> messages);
/// Throws, naming `source`, if encode_conversation() did not make `note`.
std::vector<Message> decode_conversation(std::string_view note, std::string_view source);

}  // namespace waste::cli
