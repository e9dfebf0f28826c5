#pragma once

#include <bitset>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "waste/tokenizer.hpp"

namespace waste::text {

/// Tokens that are found in text by their spelling, before any other splitting.
class Spellings {
 public:
  /// `spelling` must not be empty.
  void add(std::string_view spelling, Token token);

  std::optional<Token> find(std::string_view spelling) const;
  bool contains(Token token) const { return tokens_.contains(token); }

  /// Passes on the spellings in `text`, leftmost and then longest first, and the non-empty text around them.
  void split(std::string_view text, const std::function<void(std::string_view)>& on_text,
             const std::function<void(Token)>& on_token) const;

 private:
  std::map<std::string, Token, std::less<>> by_spelling_;
  std::set<Token> tokens_;
  std::set<std::size_t, std::greater<>> lengths_;
  std::bitset<256> first_bytes_;
};

}  // namespace waste::text
