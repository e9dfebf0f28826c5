#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "chat/conversation.hpp"
#include "chat/reply_parser.hpp"
#include "chat/transcript.hpp"
#include "text/vocabulary.hpp"

namespace waste::chat {

struct FormatTraits {
  std::string_view name;
  Joining joining = Joining::joined;
  bool tools = false;
  bool images = false;
  /// Whether write() itself tells the model of tool_choice and response_format. Otherwise a last system turn does.
  bool instructs = false;
  bool thinking = false;
};

/// What ends a reply, beside the model's own end token.
struct ReplyEnd {
  std::vector<Token> tokens;
  std::string text;  ///< for a chat.json whose assistant suffix has no control token
};

/// A model family's way of writing conversations and replies. Immutable.
class Format {
 public:
  virtual ~Format() = default;

  const FormatTraits& traits() const { return traits_; }
  const ChatFormat& description() const { return description_; }
  const text::Vocabulary& vocabulary() const { return vocabulary_; }

  /// Throws ErrorCode::invalid_argument for a conversation that the format cannot express, and
  /// ErrorCode::context_full for one that plainly exceeds `context` tokens.
  Transcript render(const Conversation& conversation, std::size_t context = SIZE_MAX) const;
  /// render(), encoded.
  Prompt prompt(Conversation conversation, std::size_t context = SIZE_MAX) const;

  virtual ReplyEnd reply_end(const Conversation& conversation) const = 0;
  /// For the reply to `conversation`.
  virtual std::unique_ptr<ReplyParser> parser(const Conversation& conversation) const;

 protected:
  Format(text::Vocabulary vocabulary, FormatTraits traits);

  /// Given only what the traits allow.
  virtual void write(const Conversation& conversation, Transcript& out) const = 0;
  /// Throws ErrorCode::unsupported if it is not one: markers spelled out as text give plausible, wrong answers.
  Token control_token(std::string_view spelling) const;

 private:
  text::Vocabulary vocabulary_;
  FormatTraits traits_;
  ChatFormat description_;
};

/// The container's format, told from its chat.json, its control tokens or its Jinja template. Throws
/// ErrorCode::unsupported, with the reason, if it has none that can be used, and other codes for a damaged file.
std::unique_ptr<const Format> load_format(const std::filesystem::path& container, const text::Vocabulary& vocabulary);

}  // namespace waste::chat
