#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "waste/export.h"

namespace waste {

using Token = std::int32_t;

/// A PNG or JPEG file's bytes, and the name that errors call it by.
struct Image {
  std::string name;
  std::string bytes;
};

struct Prompt {
  std::vector<Token> tokens;
  /// One for each image placeholder in `tokens`, in order.
  std::vector<Image> images;
  /// Ascending token counts at which messages end. Later prompts are likely to part from this one there, so these
  /// are the places where the engine keeps snapshots.
  std::vector<std::size_t> boundaries;
};

struct Message {
  std::string role;  ///< system, user or assistant
  std::string text;
  std::vector<Image> images;
};

struct WASTE_LOCAL TokenizerParts;

/// A container's vocabulary and chat format. Cheap to copy, and thread-safe.
class WASTE_API Tokenizer {
 public:
  /// Loads no weights. Throws if the container has no vocabulary.
  explicit Tokenizer(const std::filesystem::path& model);

  /// Text stays text, even where it spells a control token.
  std::vector<Token> encode(std::string_view text) const;
  /// Spellings of control tokens become those tokens. Not for text that others supply.
  std::vector<Token> encode_markup(std::string_view text) const;
  /// The tokens that stand for an image outside a chat format: its markers round one placeholder.
  std::vector<Token> encode_image(const Image& image) const;
  /// The tokens' bytes, which may end inside a character. Throws for an id outside the model's vocabulary.
  std::string decode(std::span<const Token> tokens) const;

  bool has_chat_format() const;
  /// The conversation in the model's format, with the assistant's turn opened and thinking off.
  Prompt chat_prompt(std::span<const Message> messages) const;
  /// The tokens that end a reply to chat_prompt(), for GenerateOptions::stop_tokens.
  std::vector<Token> chat_stop_tokens() const;

 private:
  friend TokenizerParts;
  std::shared_ptr<const TokenizerParts> parts_;
};

}  // namespace waste
