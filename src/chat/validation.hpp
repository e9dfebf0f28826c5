#pragma once
// Checks on the text and conversations that callers supply. Each throws ErrorCode::invalid_argument with the field.

#include <string>
#include <string_view>

#include "waste/tokenizer.hpp"

namespace waste::chat {

/// `complaint` continues a sentence that starts with the field.
[[noreturn]] void refuse(const std::string& field, std::string_view complaint);

void require_utf8(std::string_view text, const std::string& field);

/// Throws unless the conversation makes sense, and `format` can express it.
void validate(const Conversation& conversation, const ChatFormat& format);

}  // namespace waste::chat
