#include "cli/terminal/word_wrap.hpp"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <cstdint>
#include <utility>

namespace waste::cli {
namespace {

constexpr std::size_t tab_columns = 8;
/// A longer one, such as a URL, is shown as it comes and left for the terminal to fold.
constexpr std::size_t longest_held_word_columns = 30;

std::size_t columns_of(UChar32 character) {
  if ((U_GET_GC_MASK(character) & (U_GC_MN_MASK | U_GC_ME_MASK | U_GC_CF_MASK)) != 0) return 0;
  const int width = u_getIntPropertyValue(character, UCHAR_EAST_ASIAN_WIDTH);
  return width == U_EA_WIDE || width == U_EA_FULLWIDTH ? 2 : 1;
}

}  // namespace

std::string WordWrap::feed(std::string_view text) {
  if (columns_ == 0) return std::string(text);
  std::string shown;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t start = at;
    UChar32 character = 0;
    // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): inside ICU's macro
    U8_NEXT_OR_FFFD(text.data(), at, text.size(), character);
    const std::string_view bytes = text.substr(start, at - start);

    if (in_code_ || character == '\n') {
      place_word(shown);
      shown += bytes;
      column_ = 0;
      gap_.clear();
      in_long_word_ = false;
    } else if (character == ' ' || character == '\t') {
      place_word(shown);
      gap_ += bytes;
      in_long_word_ = false;
    } else {
      const std::size_t width = columns_of(character);
      if (width == 2 && u_isalpha(character)) {
        place_word(shown);
        in_long_word_ = false;
      }
      word_ += bytes;
      word_columns_ += width;
      if (in_long_word_ || word_columns_ > std::min(longest_held_word_columns, columns_)) {
        place_word(shown);
        in_long_word_ = true;
      }
    }
    track_fences(static_cast<char32_t>(character));
  }
  return shown;
}

std::string WordWrap::finish() {
  std::string shown;
  place_word(shown);
  return shown;
}

void WordWrap::place_word(std::string& shown) {
  if (word_.empty()) return;
  std::size_t start = column_;
  for (const char blank : gap_) start += blank == '\t' ? tab_columns - start % tab_columns : 1;
  if (!in_long_word_ && column_ > 0 && start + word_columns_ > columns_) {
    gap_ = '\n';
    start = 0;
  }
  shown += std::exchange(gap_, {});
  shown += std::exchange(word_, {});
  column_ = start + std::exchange(word_columns_, 0);
  while (column_ > columns_) column_ -= columns_;
}

void WordWrap::track_fences(char32_t character) {
  constexpr std::string_view fence = "```";
  if (character == '\n') {
    if (std::exchange(line_start_, {}) == fence) in_code_ = !in_code_;
  } else if (character != ' ' && character != '\t' && line_start_.size() < fence.size()) {
    line_start_ += character == '`' ? '`' : '.';
  }
}

}  // namespace waste::cli
