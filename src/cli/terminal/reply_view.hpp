#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cli/terminal/console.hpp"
#include "cli/terminal/word_wrap.hpp"

namespace waste::cli {

/// Shows one reply as it comes: its text on standard output, and its reasoning, set apart, on standard error.
class ReplyView {
 public:
  /// Only what goes to a terminal is ever wrapped.
  ReplyView(Console& console, bool wrap);

  void show(std::string_view reasoning, std::string_view text);
  /// Shows what was held back.
  void finish();

 private:
  void show_reasoning(std::string_view reasoning);
  void end_reasoning();

  Console& console_;
  bool wrap_;
  WordWrap text_;
  std::optional<WordWrap> reasoning_;  ///< while a terminal is shown some
  std::string unshown_reasoning_;      ///< white space that may turn out to end it or, for a log, the line so far
};

}  // namespace waste::cli
