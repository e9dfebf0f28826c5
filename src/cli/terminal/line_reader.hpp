#pragma once

#include <memory>
#include <optional>
#include <string>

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

  /// Without its newline. Nothing at the end of input.
  std::optional<std::string> next();

 private:
  class Editor;
  Console& console_;
  std::unique_ptr<Editor> editor_;
};

}  // namespace waste::cli
