#pragma once

#include <string>
#include <string_view>

namespace waste {

bool is_valid_utf8(std::string_view bytes);

/// The length of the longest beginning of `bytes` that is valid UTF-8.
std::size_t valid_utf8_prefix(std::string_view bytes);

/// `bytes` with U+FFFD for each invalid sequence, counted as browsers and Python count them.
std::string repair_utf8(std::string_view bytes);

/// repair_utf8() for bytes that arrive in pieces. The result does not depend on where they were cut.
class Utf8Stream {
 public:
  /// Appends whole characters to `text`, and holds back one that `bytes` leaves unfinished.
  void feed(std::string_view bytes, std::string& text);
  /// Appends U+FFFD if a character is unfinished.
  void flush(std::string& text);

 private:
  std::string held_;
};

}  // namespace waste
