#include "waste/tokenizer.hpp"

#include <nlohmann/json.hpp>
#include <optional>

#include "container/manifest.hpp"
#include "engine/errors.hpp"
#include "engine/tokenizer_parts.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/text_file.hpp"

namespace waste {
namespace {

std::optional<std::size_t> configured_vocab_size(const std::filesystem::path& model) {
  const auto file = model / container::manifest_file;
  std::error_code ignored;
  if (!std::filesystem::exists(file, ignored)) return std::nullopt;
  const std::string text = decode_text(read_file(file, container::max_manifest_bytes), file.string());
  const auto config = container::parse_manifest(text, file.string()).config;
  const auto size = config->find("vocab_size");
  return size != config->end() && size->is_number_unsigned() ? std::optional(size->get<std::size_t>()) : std::nullopt;
}

std::vector<Token> encode_in(text::Mode mode, const text::Vocabulary& vocabulary, std::string_view text) {
  std::vector<Token> tokens;
  host::translating_errors([&] { vocabulary.encode(text, mode, tokens); });
  return tokens;
}

chat::Conversation to_conversation(std::span<const Message> messages) {
  chat::Conversation conversation;
  for (const Message& message : messages) {
    const auto role = chat::parse_role(message.role);
    if (!role || role == chat::Role::tool) {
      fail(ErrorCode::invalid_argument, "a message's role is '{}'; it must be system, user or assistant", message.role);
    }
    if (role == chat::Role::system && message.text.empty() && message.images.empty()) continue;
    chat::Turn turn{.role = *role};
    for (const Image& image : message.images) {
      turn.parts.push_back({.image = conversation.images.size()});
      conversation.images.push_back(chat::attach(image));
    }
    turn.parts.push_back({.text = message.text});
    conversation.turns.push_back(std::move(turn));
  }
  return conversation;
}

}  // namespace

TokenizerParts::TokenizerParts(const std::filesystem::path& model)
    : vocabulary(text::Vocabulary::load(model)), ids(configured_vocab_size(model).value_or(vocabulary.size())) {
  try {
    format = chat::load_format(model, vocabulary);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;
    why_no_format = error.what();
  }
}

const chat::Format& TokenizerParts::usable_format() const {
  if (!format) throw Error(ErrorCode::unsupported, why_no_format);
  return *format;
}

Tokenizer::Tokenizer(const std::filesystem::path& model)
    : parts_(host::translating_errors([&] { return std::make_shared<const TokenizerParts>(model); })) {}

std::vector<Token> Tokenizer::encode(std::string_view text) const {
  return encode_in(text::Mode::plain, parts_->vocabulary, text);
}

std::vector<Token> Tokenizer::encode_markup(std::string_view text) const {
  return encode_in(text::Mode::markup, parts_->vocabulary, text);
}

std::vector<Token> Tokenizer::encode_image(const Image& image) const {
  if (!chat::has_media_tokens(parts_->vocabulary)) {
    fail(ErrorCode::unsupported, "{} cannot be used: this model's vocabulary has no tokens for images", image.name);
  }
  return host::translating_errors([&] { return encode_markup(chat::media_block(chat::attach(image))); });
}

std::string Tokenizer::decode(std::span<const Token> tokens) const {
  std::string bytes;
  for (const Token token : tokens) {
    if (token < 0 || static_cast<std::size_t>(token) >= parts_->ids) {
      fail(ErrorCode::invalid_argument, "the id {} is outside this model's vocabulary of {}", token, parts_->ids);
    }
    host::translating_errors([&] { bytes += parts_->vocabulary.bytes(token); });
  }
  return bytes;
}

bool Tokenizer::has_chat_format() const { return parts_->format != nullptr; }

Prompt Tokenizer::chat_prompt(std::span<const Message> messages) const {
  return host::translating_errors([&] {
    chat::Conversation conversation = to_conversation(messages);
    return parts_->usable_format().prompt(std::move(conversation));
  });
}

std::vector<Token> Tokenizer::chat_stop_tokens() const {
  return host::translating_errors([&] { return parts_->usable_format().reply_end({}).tokens; });
}

}  // namespace waste
