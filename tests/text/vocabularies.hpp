#pragma once
// Small vocabularies in which a byte's id is its value.

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

#include "text/vocabulary.hpp"

namespace waste::test {

inline std::string base64(std::string_view bytes) {
  constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (; !bytes.empty(); bytes.remove_prefix(std::min<std::size_t>(3, bytes.size()))) {
    unsigned bits = 0;
    for (std::size_t at = 0; at < 3; ++at) bits = bits << 8 | (at < bytes.size() ? bytes[at] & 0xFF : 0);
    for (std::size_t at = 0; at < 4; ++at) text += at <= bytes.size() ? alphabet[bits >> (18 - 6 * at) & 63] : '=';
  }
  return text;
}

/// tokenizer.model: the bytes, then `words` from rank 256.
inline std::string tiktoken_ranks(const std::vector<std::string>& words = {}) {
  std::string text;
  for (std::size_t rank = 0; rank < 256 + words.size(); ++rank) {
    text +=
        fmt::format("{} {}\n", base64(rank < 256 ? std::string(1, static_cast<char>(rank)) : words[rank - 256]), rank);
  }
  return text;
}

inline std::string specials_json(const std::vector<std::string>& controls, std::size_t id = 256) {
  std::string text;
  for (const auto& control : controls) {
    text += fmt::format(R"({}{{"id": {}, "text": "{}"}})", text.empty() ? "" : ",", id++, control);
  }
  return "[" + text + "]";
}

inline text::Vocabulary byte_vocabulary(const std::vector<std::string>& controls,
                                        const std::vector<std::string>& words = {}) {
  return text::Vocabulary::from_tiktoken(tiktoken_ranks(words), specials_json(controls, 256 + words.size()));
}

inline std::vector<Token> encoded(const text::Vocabulary& vocabulary, std::string_view text,
                                  text::Mode mode = text::Mode::plain) {
  std::vector<Token> tokens;
  vocabulary.encode(text, mode, tokens);
  return tokens;
}

inline std::string decoded(const text::Vocabulary& vocabulary, const std::vector<Token>& tokens) {
  std::string text;
  for (const Token token : tokens) text += vocabulary.bytes(token);
  return text;
}

}  // namespace waste::test
