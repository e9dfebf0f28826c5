#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "cli/input/text_stream.hpp"
#include "support/utf8.hpp"

namespace waste::cli {

struct Key {
  enum class Kind {
    character,  ///< `text` is one, which may be a control character or part of an escape sequence
    enter,
    line_break,  ///< Alt-Enter, or Shift-Enter where the terminal tells it apart
    paste,       ///< `text`, with LF for line ends
    up,
    down,
    none,  ///< as when a signal comes first
    end,   ///< the terminal has gone
  };

  Kind kind;
  std::string text{};
};

/// The terminal's bytes as keys and pastes. Those that are not UTF-8 come as U+FFFD.
class Keyboard {
 public:
  /// Waits for a key. Throws, having read all of it, at a paste that `check_size` refuses.
  Key next(const SizeCheck& check_size);

  /// For a terminal that does not mark pastes; call it after Enter. If text follows faster than anyone types, returns
  /// the line break and all that text. An Enter that ends it is left to be the next key.
  std::optional<std::string> unmarked_paste(const SizeCheck& check_size);

  /// Whether bytes that are not UTF-8 have come since all that was typed had last been taken.
  bool saw_invalid() const { return saw_invalid_; }
  void forget_invalid() { saw_invalid_ = saw_invalid_ && !typed_.empty(); }

 private:
  /// False if nothing came in that time, or ever will. A negative time is no limit.
  bool read_more(std::chrono::milliseconds patience);
  /// Takes `sequence` if it is what comes next.
  bool take(std::string_view sequence);
  std::string marked_paste(const SizeCheck& check_size);

  Utf8Stream characters_;
  std::string partial_;  ///< the bytes of the character being read
  std::string typed_;    ///< whole characters
  bool after_cr_ = false;
  bool saw_invalid_ = false;
  bool ended_ = false;
};

}  // namespace waste::cli
