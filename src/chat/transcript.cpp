#include "chat/transcript.hpp"

#include <algorithm>
#include <utility>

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

void Transcript::require_room_for(std::size_t bytes, std::size_t messages) const {
  require_room(std::max(bytes / vocabulary_.longest_token_bytes(), messages), context_);
}

std::string Transcript::joined_text() const {
  std::string joined;
  for (const Segment& segment : segments_) joined += segment.text;
  return joined;
}

void Transcript::encode_as_one(std::span<const Segment> run, Prompt& prompt) const {
  std::vector<text::Segment> views;
  for (const Segment& segment : run) views.push_back({segment.text, segment.mode});
  std::size_t settled = prompt.tokens.size();
  vocabulary_.encode(views, prompt.tokens);

  // Text may merge with the next message's, so a boundary comes after the message's last control token.
  const auto pass_control = [&](Token control) {
    while (settled < prompt.tokens.size() && prompt.tokens[settled] != control) ++settled;
    if (settled < prompt.tokens.size()) ++settled;
  };
  for (const Segment& segment : run) {
    if (encoding_.joining == Joining::separate) {
      settled = prompt.tokens.size();
    } else if (segment.mode == text::Mode::markup) {
      vocabulary_.split_markup(segment.text, [](std::string_view) {}, pass_control);
    }
    const std::size_t last_boundary = prompt.boundaries.empty() ? 0 : prompt.boundaries.back();
    if (segment.ends_message && settled > last_boundary) prompt.boundaries.push_back(settled);
  }
}

Prompt Transcript::encode() && {
  Prompt prompt{.images = std::move(images_)};
  std::size_t first = 0;
  for (std::size_t end = 1; end <= segments_.size(); ++end) {
    const bool joins_next = end < segments_.size() && encoding_.joining == Joining::joined &&
                            !segments_[end - 1].stands_alone && !segments_[end].stands_alone;
    if (!joins_next) encode_as_one(std::span(segments_).first(end).subspan(std::exchange(first, end)), prompt);
  }
  return prompt;
}

}  // namespace waste::chat
