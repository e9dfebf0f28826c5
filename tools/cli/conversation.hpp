#pragma once
// Messages as a prompt without a chat format, and as the note of a saved session.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "waste/tokenizer.hpp"

namespace waste::cli {

/// The messages run together, each read as markup and led by its images.
Prompt raw_prompt(const Tokenizer& tokenizer, std::span<const Message> messages);

/// A line of JSON, then the bytes of the images.
std::string encode_conversation(std::span<const Message> messages);
/// Throws, naming `source`, if encode_conversation() did not make `note`.
std::vector<Message> decode_conversation(std::string_view note, std::string_view source);

}  // namespace waste::cli
