#pragma once

#include "chat/transcript.hpp"

namespace waste::chat {

/// K3's markup for images. Empty if the vocabulary lacks its control tokens.
ImageMarkup media_block_markup(const text::Vocabulary& vocabulary);

}  // namespace waste::chat
