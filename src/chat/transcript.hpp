#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "chat/conversation.hpp"
#include "text/vocabulary.hpp"

namespace waste::chat {

/// Throws ErrorCode::context_full if a prompt of at least `fewest_tokens` exceeds `context`.
void require_room(std::size_t fewest_tokens, std::size_t context);

struct Segment {
  std::string text;
  text::Mode mode = text::Mode::plain;
  bool ends_message = false;
};

/// How a model was trained to see its segments.
enum class Joining {
  separate,  ///< each is encoded on its own, as Kimi's are
  joined,    ///< all the text between two control tokens is encoded as one, as with a Jinja template
};

/// A rendered conversation, in which what the format wrote is still told from what others supplied.
class Transcript {
 public:
  /// Adding throws ErrorCode::context_full once the text cannot fit in `context` tokens however it is encoded, which
  /// bounds the time and memory that a conversation can claim.
  Transcript(text::Vocabulary vocabulary, Joining joining, std::size_t context)
      : vocabulary_(std::move(vocabulary)), joining_(joining), context_(context) {}

  /// Only for strings of the format's own.
  Transcript& markup(std::string_view text) { return add(text, text::Mode::markup); }
  Transcript& plain(std::string_view text) { return add(text, text::Mode::plain); }
  void image(const Conversation& conversation, std::size_t index);
  void end_message();

  const std::vector<Segment>& segments() const { return segments_; }
  /// Indices into Conversation::images, in the order of their blocks.
  const std::vector<std::size_t>& images() const { return images_; }

  /// Tokens and boundaries, and the images taken from `attachments`.
  Prompt encode(std::vector<Attachment> attachments) const;

 private:
  Transcript& add(std::string_view text, text::Mode mode);

  text::Vocabulary vocabulary_;
  Joining joining_;
  std::size_t context_;
  std::size_t bytes_ = 0;
  std::vector<Segment> segments_;
  std::vector<std::size_t> images_;
};

/// K3's markup for an image.
std::string media_block(const Attachment& image);
/// Whether the vocabulary has the control tokens of a media block.
bool has_media_tokens(const text::Vocabulary& vocabulary);

}  // namespace waste::chat
