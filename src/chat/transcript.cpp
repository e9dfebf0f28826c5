#include "chat/transcript.hpp"

#include <algorithm>

#include "support/fail.hpp"

namespace waste::chat {

void require_room(std::size_t fewest_tokens, std::size_t context) {
  if (fewest_tokens > context) {
    fail(ErrorCode::context_full, "the prompt is too long: it has more than the context's {} tokens", context);
  }
}

Transcript& Transcript::add(std::string_view text, text::Mode mode, bool stands_alone) {
  constexpr std::size_t most_segments_a_token = 16;
  bytes_ += text.size();
  require_room(std::max(bytes_ / vocabulary_.longest_token_bytes(), segments_.size() / most_segments_a_token),
               context_);
  if (!text.empty()) segments_.push_back({std::string(text), mode, false, stands_alone});
  return *this;
}

Transcript& Transcript::plain(std::string_view text) {
  require_room(text.size() / vocabulary_.longest_token_bytes(), context_);
  std::size_t written = 0;
  std::size_t marker_end = 0;
  for (std::size_t at = 0; at < text.size() && !encoding_.text_markers.empty(); ++at) {
    for (const std::string& marker : encoding_.text_markers) {
      if (text.substr(at).starts_with(marker)) marker_end = std::max(marker_end, at + marker.size());
    }
    if (at >= marker_end || at < written) continue;
    add(text.substr(written, at - written), text::Mode::plain);
    written = at + 1;
    while (written < text.size() && (text[written] & 0xC0) == 0x80) ++written;
    add(text.substr(at, written - at), text::Mode::plain, true);
  }
  return add(text.substr(written), text::Mode::plain);
}

Transcript& Transcript::image(const Image& image) {
  markup(encoding_.image_markup(image));
  images_.push_back(image);
  return *this;
}

void Transcript::end_message() {
  if (!segments_.empty()) segments_.back().ends_message = true;
}

std::string Transcript::joined_text() const {
  std::string joined;
  for (const Segment& segment : segments_) joined += segment.text;
  return joined;
}

Prompt Transcript::encode() && {
  Prompt prompt{.images = std::move(images_)};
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
    if (segment.stands_alone) flush();
    if (segment.mode == text::Mode::markup) {
      vocabulary_.split_markup(segment.text, add_text, add_control);
    } else {
      add_text(segment.text);
    }
    if (segment.stands_alone || encoding_.joining == Joining::separate) flush();
    // Pending text may yet merge with the next message's, so the boundary comes before it.
    const std::size_t last_boundary = prompt.boundaries.empty() ? 0 : prompt.boundaries.back();
    if (segment.ends_message && prompt.tokens.size() > last_boundary) prompt.boundaries.push_back(prompt.tokens.size());
  }
  flush();
  return prompt;
}

}  // namespace waste::chat
