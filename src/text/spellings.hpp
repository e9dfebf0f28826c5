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

/// Text, and the parts of it in which control tokens count.
struct MarkedText {
  static constexpr char plain = 'p';
  static constexpr char markup = 'm';

  std::string_view bytes;
  std::string_view marks;  ///< one for each byte, or none if all is plain

  MarkedText substr(std::size_t at, std::size_t count = std::string_view::npos) const {
    return {bytes.substr(at, count), marks.empty() ? marks : marks.substr(at, count)};
  }
  bool is_markup() const { return !marks.empty() && marks.find(plain) == std::string_view::npos; }
};

/// Tokens that are found in text by their spelling, before any other splitting.
class Spellings {
 public:
  struct Entry {
    Token token = 0;
    bool control = true;       ///< found only where all its bytes are markup
    bool strips_left = false;  ///< swallows the white space before it
    bool strips_right = false;
  };

  /// `spelling` must not be empty.
  void add(std::string_view spelling, const Entry& entry);

  std::optional<Token> find(std::string_view spelling) const;
  bool contains(Token token) const { return tokens_.contains(token); }
  bool has_controls() const { return has_controls_; }

  /// Passes on the spellings in `text`, leftmost and then longest first, and the non-empty text around them.
  void split(MarkedText text, const std::function<void(MarkedText)>& on_text,
             const std::function<void(Token)>& on_token) const;

 private:
  using Entries = std::map<std::string, Entry, std::less<>>;
  /// Null if none starts `text`.
  const Entries::value_type* longest_at(MarkedText text) const;

  Entries by_spelling_;
  std::set<Token> tokens_;
  std::set<std::size_t, std::greater<>> lengths_;
  std::bitset<256> first_bytes_;
  bool has_controls_ = false;
};

}  // namespace waste::text
