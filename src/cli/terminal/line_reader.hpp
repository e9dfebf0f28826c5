#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cli/input/text_stream.hpp"
#include "cli/terminal/console.hpp"

namespace waste::cli {

/// Prompts for lines of standard input. On a terminal there is editing and history, and Ctrl-C discards the line.
class LineReader {
 public:
  explicit LineReader(Console& console);
  LineReader(const LineReader&) = delete;
  LineReader& operator=(const LineReader&) = delete;
  ~LineReader();

  bool interactive() const { return editor_ != nullptr; }

  /// Without its newline. Nothing at the end of input. Throws at a line that is not text, or that `check_size` refuses;
  /// the next call goes on from the line after.
  std::optional<std::string> next(const SizeCheck& check_size);

 private:
  class Editor;

  std::optional<std::string> next_unedited(const SizeCheck& check_size);
  void skip_line();
  bool read_more();

  Console& console_;
  std::unique_ptr<Editor> editor_;
  TextStream stream_{"-"};
  std::string unread_;
  std::size_t lines_ = 0;
  bool inside_line_ = false;
  bool after_cr_ = false;
};

}  // namespace waste::cli
