#pragma once

#include <string>

#include "cli/flags/flags.hpp"
#include "cli/input/text_stream.hpp"
#include "cli/terminal/console.hpp"

namespace waste::cli {

/// Standard input where the command line does not ask for it. It may hold text for us, belong to a loop round us, or be
/// a pipe that the caller never writes to. docs/command-line.md has the rules.
class StandardInput {
 public:
  /// Adds --no-stdin.
  void declare(Flags& flags);
  bool is_declined() const { return declined_; }

  /// Reads `file`, which is standard input if it is "-" or another name for it.
  std::string read_named(const std::string& file, const SizeCheck& check_size, Console& console);

  /// The text that it offers, if any. With `is_needed` there is no other text, so any writer is waited for.
  std::string read_offered(bool is_needed, const SizeCheck& check_size, Console& console);

  /// For the end of the command: says if text is there that nothing used, and throws if it came too late.
  void account(Console& console) const;

 private:
  bool declined_ = false;
  bool used_ = false;
  bool gave_up_ = false;
};

}  // namespace waste::cli
