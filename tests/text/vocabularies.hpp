#pragma once
// Small vocabularies in which a byte's id is its value.

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include "support/base64.hpp"
#include "text/vocabulary.hpp"

namespace waste::test {

/// tokenizer.model: the bytes, then `words` from rank 256.
inline std::string tiktoken_ranks(const std::vector<std::string>& words = {}) {
  std::string text;
  for (std::size_t rank = 0; rank < 256 + words.size(); ++rank) {
    text += fmt::format("{} {}\n",
                        encode_base64(rank < 256 ? std::string(1, static_cast<char>(rank)) : words[rank - 256]), rank);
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

inline std::string decoded_whole(const text::Vocabulary& vocabulary, const std::vector<Token>& tokens) {
  const std::string text = decoded(vocabulary, tokens);
  return text.substr(vocabulary.strips_first_space() && text.starts_with(' ') ? 1 : 0);
}

}  // namespace waste::test
