#pragma once
// JSON that a model is still writing.

#include <cstddef>
#include <string>
#include <string_view>

namespace waste::chat {

/// Of the string, object or array that `text` starts with, and any white space before it. npos if it has not ended, or
/// is another kind of value. Only its quotes and brackets are checked.
std::size_t json_length(std::string_view text);

/// The object that `text` starts with as far as it goes, but never its closing brace, so that it cannot pass for whole.
/// Empty if it starts with no object.
std::string unclosed_json(std::string_view text);

/// `content` as a JSON string that lacks its closing quote.
std::string unclosed_string(std::string_view content);

}  // namespace waste::chat
