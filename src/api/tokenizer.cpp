#include "waste/tokenizer.hpp"

#include "chat/validation.hpp"
#include "engine/errors.hpp"
#include "engine/tokenizer_parts.hpp"
#include "support/fail.hpp"

namespace waste {
namespace {

std::vector<Token> encode_in(text::Mode mode, const text::Vocabulary& vocabulary, std::string_view text) {
  chat::require_utf8(text, "text");
  std::vector<Token> tokens;
  engine::translating_errors([&] { vocabulary.encode(text, mode, tokens); });
  return tokens;
}

}  // namespace

Tokenizer::Tokenizer(const std::filesystem::path& model)
    : parts_(engine::translating_errors([&] { return std::make_shared<const TokenizerParts>(model); })) {}

std::vector<Token> Tokenizer::encode(std::string_view text) const {
  return encode_in(text::Mode::plain, parts_->vocabulary, text);
}

std::vector<Token> Tokenizer::encode(std::string_view text, std::size_t context) const {
  chat::require_room(text.size() / longest_token_bytes(), context);
  return encode(text);
}

std::vector<Token> Tokenizer::encode_markup(std::string_view text) const {
  return encode_in(text::Mode::markup, parts_->vocabulary, text);
}

std::vector<Token> Tokenizer::encode_image(const Image& image) const {
  if (!parts_->image_markup) {
    fail(ErrorCode::unsupported, "{} cannot be used: this model's vocabulary has no tokens for images", image.name);
  }
  return engine::translating_errors([&] { return encode_markup(parts_->image_markup(image)); });
}

std::string Tokenizer::decode(std::span<const Token> tokens) const {
  std::string bytes;
  for (const Token token : tokens) {
    if (token < 0 || static_cast<std::size_t>(token) >= parts_->ids) {
      fail(ErrorCode::invalid_argument, "the id {} is outside this model's vocabulary of {}", token, parts_->ids);
    }
    engine::translating_errors([&] { bytes += parts_->vocabulary.bytes(token); });
  }
  return bytes;
}

std::vector<Token> Tokenizer::start_tokens() const {
  const std::span<const Token> tokens = parts_->vocabulary.start_tokens();
  return {tokens.begin(), tokens.end()};
}

bool Tokenizer::adds_first_space() const { return parts_->vocabulary.strips_first_space(); }

bool Tokenizer::is_control(Token token) const { return parts_->vocabulary.is_control(token); }

std::size_t Tokenizer::longest_token_bytes() const { return parts_->vocabulary.longest_token_bytes(); }

bool Tokenizer::has_chat_format() const { return parts_->format != nullptr; }

const ChatFormat& Tokenizer::chat_format() const { return parts_->usable_format().description(); }

Prompt Tokenizer::render(const Conversation& conversation, std::size_t context) const {
  return engine::translating_errors([&] { return parts_->usable_format().prompt(conversation, context); });
}

std::string Tokenizer::render_text(const Conversation& conversation) const {
  return engine::translating_errors([&] { return parts_->usable_format().render(conversation).joined_text(); });
}

Prompt Tokenizer::chat_prompt(std::span<const Message> messages) const {
  return engine::translating_errors([&] { return render({{messages.begin(), messages.end()}}); });
}

std::vector<Token> Tokenizer::chat_stop_tokens() const {
  return engine::translating_errors([&] { return parts_->usable_format().reply_syntax({}).end_tokens; });
}

}  // namespace waste
