#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "chat/demands.hpp"
#include "chat/messages.hpp"
#include "chat/reply_parser.hpp"
#include "chat/transcript.hpp"
#include "text/vocabulary.hpp"

namespace waste::chat {

/// A model family's way of writing conversations and replies. Immutable.
class Format {
 public:
  virtual ~Format() = default;

  const ChatFormat& description() const { return description_; }
  const text::Vocabulary& vocabulary() const { return vocabulary_; }

  /// Throws ErrorCode::invalid_argument for a conversation that the format cannot express, and
  /// ErrorCode::context_full for one that plainly exceeds `context` tokens.
  Transcript render(const Conversation& conversation, std::size_t context = SIZE_MAX) const;
  /// render(), encoded, with the syntax of its reply.
  Prompt prompt(const Conversation& conversation, std::size_t context = SIZE_MAX) const;

  /// For the reply to a normalised conversation. The result does not refer to the format.
  virtual ReplySyntax reply_syntax(const Conversation& conversation) const = 0;

 protected:
  /// `description.images` follows from `encoding`.
  Format(text::Vocabulary vocabulary, ChatFormat description, Encoding encoding = {});

  /// The last step before write(). By default it serves formats that have no place for tool_choice, response_format
  /// or tools in mid-conversation: the first two become system messages at the end, and all tools come at the start.
  virtual void adapt(Conversation& conversation) const;
  /// Given a normalised conversation, with only what the description allows.
  virtual void write(const Conversation& conversation, Transcript& out) const = 0;
  /// After write(). By default as plain text.
  virtual void write_reply_start(const Conversation& conversation, Transcript& out) const;
  /// For a format in which the end of the prompt says how the reply begins. By default reply_syntax().
  virtual ReplySyntax syntax_after(const Conversation& conversation, std::span<const Token> prompt) const;
  /// The replies that meet the conversation's demands. By default, for a format with neither reasoning nor calls.
  virtual grammar::Constraint constraint_after(const Conversation& conversation, const Demands& demands,
                                               std::span<const Token> prompt) const;

  /// Throws ErrorCode::unsupported if it is not one: markers spelled out as text give plausible, wrong answers.
  Token control_token(std::string_view spelling) const;
  const Encoding& encoding() const { return encoding_; }

 private:
  Conversation prepared(const Conversation& conversation) const;
  Transcript transcribe(const Conversation& conversation, std::size_t context) const;

  text::Vocabulary vocabulary_;
  ChatFormat description_;
  Encoding encoding_;
};

}  // namespace waste::chat
