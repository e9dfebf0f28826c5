#include "waste/tokenizer.hpp"

#include <nlohmann/json.hpp>
#include <optional>

#include "chat/format.hpp"
#include "container/manifest.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"
#include "text/vocabulary.hpp"

namespace waste {
namespace {

/// The rows of the model's embedding, which may be more or fewer than its tokens.
std::optional<std::size_t> configured_vocab_size(const std::filesystem::path& model) {
  const auto file = model / container::manifest_file;
  std::error_code ignored;
  if (!std::filesystem::exists(file, ignored)) return std::nullopt;
  const std::string text = decode_text(read_file(file, container::max_manifest_bytes), file.string());
  const auto config = container::parse_manifest(text, file.string()).config;
  const auto size = config->find("vocab_size");
  return size != config->end() && size->is_number_unsigned() ? std::optional(size->get<std::size_t>()) : std::nullopt;
}

}  // namespace

struct Tokenizer::Impl {
  explicit Impl(const std::filesystem::path& model)
      : vocabulary(text::Vocabulary::load(model)), ids(configured_vocab_size(model).value_or(vocabulary.size())) {
    try {
      format = chat::load_format(model, vocabulary);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw;
      why_no_format = error.what();
    }
  }

  const chat::Format& usable_format() const {
    if (!format) throw Error(ErrorCode::unsupported, why_no_format);
    return *format;
  }

  std::vector<Token> encode(std::string_view text, text::Mode mode) const {
    std::vector<Token> tokens;
    vocabulary.encode(text, mode, tokens);
    return tokens;
  }

  text::Vocabulary vocabulary;
  std::size_t ids;
  std::unique_ptr<const chat::Format> format;
  std::string why_no_format;
};

Tokenizer::Tokenizer(const std::filesystem::path& model) : impl_(std::make_shared<const Impl>(model)) {}

std::vector<Token> Tokenizer::encode(std::string_view text) const { return impl_->encode(text, text::Mode::plain); }

std::vector<Token> Tokenizer::encode_markup(std::string_view text) const {
  return impl_->encode(text, text::Mode::markup);
}

std::vector<Token> Tokenizer::encode_image(const Image& image) const {
  if (!chat::has_media_tokens(impl_->vocabulary)) {
    fail(ErrorCode::unsupported, "{} cannot be used: this model's vocabulary has no tokens for images", image.name);
  }
  return encode_markup(chat::media_block(chat::attach(image)));
}

std::string Tokenizer::decode(std::span<const Token> tokens) const {
  std::string bytes;
  for (const Token token : tokens) {
    if (token < 0 || static_cast<std::size_t>(token) >= impl_->ids) {
      fail(ErrorCode::invalid_argument, "the id {} is outside this model's vocabulary of {}", token, impl_->ids);
    }
    bytes += impl_->vocabulary.bytes(token);
  }
  return bytes;
}

bool Tokenizer::has_chat_format() const { return impl_->format != nullptr; }

Prompt Tokenizer::chat_prompt(std::span<const Message> messages) const {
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
  return impl_->usable_format().prompt(std::move(conversation));
}

std::vector<Token> Tokenizer::chat_stop_tokens() const { return impl_->usable_format().reply_end({}).tokens; }

}  // namespace waste
