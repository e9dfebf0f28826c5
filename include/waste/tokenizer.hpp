#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "waste/conversation.hpp"
#include "waste/export.h"

namespace waste {

using Token = std::int32_t;

/// How the reply to a rendered conversation ends, and how its reasoning and calls are told from its text.
struct ReplySyntax;

struct Prompt {
  std::vector<Token> tokens;
  /// One for each image placeholder in `tokens`, in order.
  std::vector<Image> images{};
  /// Ascending token counts at which messages end. Later prompts are likely to part from this one there, so these
  /// are the places where the engine keeps snapshots.
  std::vector<std::size_t> boundaries{};
  /// Set by a chat format, for Session::reply_to() and generate(). It is not saved with a session.
  std::shared_ptr<const ReplySyntax> syntax{};
};

/// What a model's way of writing conversations can express.
struct ChatFormat {
  std::string name;
  bool tools = false;
  bool images = false;
  bool thinking = false;
  std::vector<std::string> efforts;  ///< for Conversation::effort, least first; empty if the model is not told it
};

struct WASTE_LOCAL TokenizerParts;

/// A container's vocabulary and chat format. Cheap to copy, and thread-safe. Text that is not UTF-8 is an error.
///
/// Where a function takes a `context`, input that cannot fit in that many tokens however it is encoded throws
/// ErrorCode::context_full at once, which bounds the time and memory that it can claim. What passes may still not fit.
class WASTE_API Tokenizer {
 public:
  /// Loads no weights. Throws if the container has no vocabulary.
  explicit Tokenizer(const std::filesystem::path& model);

  /// Text stays text, even where it spells a control token.
  std::vector<Token> encode(std::string_view text) const;
  std::vector<Token> encode(std::string_view text, std::size_t context) const;
  /// What the model expects before a text that no chat format rendered: a beginning token, or nothing. encode() does
  /// not add it.
  std::vector<Token> start_tokens() const;
  /// Spellings of control tokens become those tokens. Not for text that others supply.
  std::vector<Token> encode_markup(std::string_view text) const;
  /// The tokens that stand for an image outside a chat format: its markers round one placeholder.
  std::vector<Token> encode_image(const Image& image) const;
  /// The tokens' bytes, which may end inside a character. Throws for an id outside the model's vocabulary.
  std::string decode(std::span<const Token> tokens) const;
  /// Whether the decoded tokens of a whole text start with a space that is no part of it.
  bool adds_first_space() const;
  bool is_control(Token token) const;
  /// No text of more than this many bytes for each position fits a context, so a reader can stop there.
  std::size_t longest_token_bytes() const;

  bool has_chat_format() const;
  /// Throws ErrorCode::unsupported, with the reason, if there is none. So do the functions that follow.
  const ChatFormat& chat_format() const;
  /// The conversation in the model's format. Throws ErrorCode::invalid_argument if that cannot express it.
  Prompt render(const Conversation& conversation, std::size_t context = std::numeric_limits<std::size_t>::max()) const;
  /// The same as text, for people: it does not show which spellings are control tokens.
  std::string render_text(const Conversation& conversation) const;
  /// render() of these messages alone: the assistant's turn is opened, and thinking is off.
  Prompt chat_prompt(std::span<const Message> messages) const;
  /// The tokens that end a reply to chat_prompt(), for GenerateOptions::stop_tokens in Session::generate().
  std::vector<Token> chat_stop_tokens() const;

 private:
  friend class Engine;
  Tokenizer() = default;
  std::shared_ptr<const TokenizerParts> parts_;
};

}  // namespace waste
