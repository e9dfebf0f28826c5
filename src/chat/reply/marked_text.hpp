#pragma once
// A reply as one string, in which each control token is a mark: a run of bytes that UTF-8 never has. So a search for a
// marker cannot take text for a control token, or the reverse.

#include <cstddef>
#include <string>
#include <string_view>

#include "chat/reply/syntax.hpp"
#include "text/vocabulary.hpp"

namespace waste::chat {

std::string control_mark(std::string_view spelling);
/// Of the mark that `marked` starts with; 0 if it starts with text.
std::size_t mark_length(std::string_view marked);
bool has_mark(std::string_view marked);
/// With each mark as its token's spelling.
std::string spelled_out(std::string_view marked);

/// With a mark for each control token that it spells.
std::string with_marks(std::string_view markup, const text::Vocabulary& vocabulary);
CallSyntax with_marks(CallSyntax syntax, const text::Vocabulary& vocabulary);
/// Whether a control token is part of any marker of a syntax that has its marks.
bool uses_control(const CallSyntax& marked, std::string_view spelling);

}  // namespace waste::chat
