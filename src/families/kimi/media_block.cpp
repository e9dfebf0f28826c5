#include "families/chat_formats.hpp"

#include <fmt/format.h>

#include "image/image.hpp"

namespace waste::chat {

ImageMarkup media_block_markup(const text::Vocabulary& vocabulary) {
  for (const char* marker : {"<|media_begin|>", "<|media_content|>", "<|media_pad|>", "<|media_end|>"}) {
    if (!vocabulary.control_token(marker)) return {};
  }
  return [](const Image& image) {
    const auto [width, height] = vision::probe_image(image.name, image.bytes);
    return fmt::format("<|media_begin|>image {}x{}<|media_content|><|media_pad|><|media_end|>", width, height);
  };
}

}  // namespace waste::chat
