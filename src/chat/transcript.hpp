#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/vocabulary.hpp"
#include "waste/conversation.hpp"

namespace waste::chat {

/// Throws ErrorCode::context_full if a prompt of at least `fewest_tokens` exceeds `context`.
void require_room(std::size_t fewest_tokens, std::size_t context);

struct Segment {
  std::string text;
  text::Mode mode = text::Mode::plain;
  bool ends_message = false;
  bool stands_alone = false;  ///< merges with neither neighbour
};

/// How a model was trained to see its segments.
enum class Joining {
  separate,  ///< each is encoded on its own
  joined,    ///< all the text between two control tokens is encoded as one, as with a Jinja template
};

/// Gives the markup that stands for an image. Throws, naming it, if it cannot be used.
using ImageMarkup = std::function<std::string(const Image&)>;

/// How a format's segments become tokens.
struct Encoding {
  Joining joining = Joining::joined;
  ImageMarkup image_markup;  ///< empty if the format has no images
  /// The format's markers that are ordinary text to the vocabulary. Where plain text spells one, each of its
  /// characters is encoded alone, so that it stays the same text without giving the marker's tokens.
  std::vector<std::string> text_markers;
};

/// A rendered conversation, in which what the format wrote is still told from what others supplied.
class Transcript {
 public:
  /// Adding throws ErrorCode::context_full once the text cannot fit in `context` tokens however it is encoded, which
  /// bounds the time and memory that a conversation can claim.
  Transcript(text::Vocabulary vocabulary, Encoding encoding, std::size_t context)
      : vocabulary_(std::move(vocabulary)), encoding_(std::move(encoding)), context_(context) {}

  /// Only for strings of the format's own.
  Transcript& markup(std::string_view text) { return add(text, text::Mode::markup); }
  Transcript& plain(std::string_view text);
  Transcript& image(const Image& image);
  void end_message();
  /// Throws as adding would, before the work of writing so many bytes and messages.
  void require_room_for(std::size_t bytes, std::size_t messages) const;

  const std::vector<Segment>& segments() const { return segments_; }
  std::string joined_text() const;
  /// Tokens, boundaries and images.
  Prompt encode() &&;

 private:
  Transcript& add(std::string_view text, text::Mode mode, bool stands_alone = false);
  void encode_as_one(std::span<const Segment> run, Prompt& prompt) const;

  text::Vocabulary vocabulary_;
  Encoding encoding_;
  std::size_t context_;
  std::size_t bytes_ = 0;
  std::vector<Segment> segments_;
  std::vector<Image> images_;
};

}  // namespace waste::chat
