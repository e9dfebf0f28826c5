#include "chat/transcript.hpp"

#include <algorithm>

#include "support/fail.hpp"

namespace waste::chat {

void require_room(std::size_t fewest_tokens, std::size_t context) {
  if (fewest_tokens > context) {
    fail(ErrorCode::context_full, "the prompt is too long: it has more than the context's {} tokens", context);
  }
}

Transcript& Transcript::add(std::string_view text, text::Mode mode) {
  constexpr std::size_t most_segments_a_token = 16;
  bytes_ += text.size();
  require_room(std::max(bytes_ / vocabulary_.longest_token_bytes(), segments_.size() / most_segments_a_token),
               context_);
  if (!text.empty()) segments_.push_back({std::string(text), mode});
  return *this;
}

void Transcript::image(const Conversation& conversation, std::size_t index) {
  markup(media_block(conversation.images.at(index)));
  images_.push_back(index);
}

void Transcript::end_message() {
  if (!segments_.empty()) segments_.back().ends_message = true;
}

Prompt Transcript::encode(std::vector<Attachment> attachments) const {
  Prompt prompt;
  std::string pending;
  const auto flush = [&] {
    vocabulary_.encode(pending, text::Mode::plain, prompt.tokens);
    pending.clear();
  };
  const auto add_text = [&](std::string_view text) { pending += text; };
  const auto add_control = [&](Token token) {
    flush();
    prompt.tokens.push_back(token);
  };
  for (const Segment& segment : segments_) {
    if (segment.mode == text::Mode::markup) {
      vocabulary_.split_markup(segment.text, add_text, add_control);
    } else {
      add_text(segment.text);
    }
    if (joining_ == Joining::separate) flush();
    // Pending text may yet merge with the next message's, so the boundary comes before it.
    const std::size_t last_boundary = prompt.boundaries.empty() ? 0 : prompt.boundaries.back();
    if (segment.ends_message && prompt.tokens.size() > last_boundary) prompt.boundaries.push_back(prompt.tokens.size());
  }
  flush();
  for (const std::size_t index : images_) prompt.images.push_back(std::move(attachments[index].file));
  return prompt;
}

std::string media_block(const Attachment& image) {
  return fmt::format("<|media_begin|>image {}x{}<|media_content|><|media_pad|><|media_end|>", image.width,
                     image.height);
}

bool has_media_tokens(const text::Vocabulary& vocabulary) {
  return vocabulary.control_token("<|media_begin|>") && vocabulary.control_token("<|media_content|>") &&
         vocabulary.control_token("<|media_pad|>") && vocabulary.control_token("<|media_end|>");
}

}  // namespace waste::chat
