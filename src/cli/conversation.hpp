#pragma once
// Messages as a prompt, and as the note of a saved session.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "waste/tokenizer.hpp"

namespace waste::cli {

/// The messages run together, each read as markup and led by its images.
Prompt raw_prompt(const Tokenizer& tokenizer, std::span<const Message> messages);

/// `wanted`, beginning with the tokens of `computed` if they spell the beginning of its text. A model's own tokens are
/// not always those that its reply encodes as, and changing them would mean computing them again.
Prompt continuing(const Tokenizer& tokenizer, const Prompt& computed, Prompt wanted);

/// A line of JSON, then the bytes of the images.
std::string encode_conversation(std::span<const Message> messages);
/// Throws, naming `source`, if encode_conversation() did not make `note`.
std::vector<Message> decode_conversation(std::string_view note, std::string_view source);

}  // namespace waste::cli
