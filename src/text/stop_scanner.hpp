#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/utf8.hpp"

namespace waste::text {

/// Turns tokens' bytes into text that is certain: whole UTF-8 characters that cannot be part of a stop string.
/// Invalid bytes become U+FFFD. The views returned last until the next call.
class StopScanner {
 public:
  /// The strings must be UTF-8, and empty ones are ignored. Where several match, the one that ends first wins.
  explicit StopScanner(std::vector<std::string> stop_strings = {});

  /// The text that `bytes` made certain. Empty once stopped.
  std::string_view feed(std::string_view bytes);
  /// All that was held back, for when no more bytes will come.
  std::string_view flush();

  bool stopped() const { return !match_.empty(); }
  /// The stop string that was met.
  const std::string& match() const { return match_; }

 private:
  std::size_t longest_open_match() const;
  std::string_view release(std::size_t length);

  std::vector<std::string> stop_strings_;
  Utf8Stream characters_;
  std::string held_;
  std::string released_;
  std::string match_;
};

}  // namespace waste::text
