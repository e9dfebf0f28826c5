#pragma once
// Prompts that no chat format makes.

#include <span>

#include "waste/tokenizer.hpp"

namespace waste::cli {

/// The messages as one text, each led by its images, with a blank line after a system message. The model's
/// beginning token comes first, once.
Prompt run_together(const Tokenizer& tokenizer, std::span<const Message> messages, bool is_markup);

/// `wanted`, beginning with the tokens of `computed` if they spell the beginning of its text. A model's own tokens are
/// not always those that its reply encodes as, and changing them would mean computing them again.
Prompt continuing(const Tokenizer& tokenizer, const Prompt& computed, Prompt wanted);

}  // namespace waste::cli
