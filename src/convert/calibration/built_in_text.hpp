#pragma once

#include <vector>

#include "waste/conversation.hpp"

namespace waste::convert {

/// Prose, code, mathematics, tool calls and several languages, written for this project by a language model. A passage
/// of one message is a document, and any other a conversation. Every beginning of the list is a mixture.
std::vector<Conversation> built_in_text();

}  // namespace waste::convert
