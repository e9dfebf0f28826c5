#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace waste::cli {

/// Breaks text that arrives in pieces between words, and between the characters of scripts that have no spaces. Fenced
/// code is left as it is, so that it can be copied.
class WordWrap {
 public:
  /// With 0 columns, text passes unchanged.
  explicit WordWrap(std::size_t columns) : columns_(columns) {}

  /// Takes whole UTF-8 characters and returns what can be shown now. The word that they end in is held back.
  std::string feed(std::string_view text);
  /// What is held back.
  std::string finish();

 private:
  void place_word(std::string& shown);
  void track_fences(char32_t character);

  std::size_t columns_;
  std::size_t column_ = 0;  ///< after what has been shown
  std::string gap_;         ///< spaces before the word
  std::string word_;
  std::size_t word_columns_ = 0;
  bool in_long_word_ = false;
  std::string line_start_;  ///< its first characters that are not blank
  bool in_code_ = false;
};

}  // namespace waste::cli
