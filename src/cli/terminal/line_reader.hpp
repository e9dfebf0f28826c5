#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "cli/input/text_stream.hpp"
#include "cli/terminal/console.hpp"
#include "waste/error.hpp"

namespace waste::cli {

class LineEditor;

/// Prompts for entries on standard input: a line each, or several between triple quotes. On a terminal there is editing
/// and history, and a paste is part of one entry.
class LineReader {
 public:
  struct Entry {
    std::string text;
    bool quoted = false;  ///< it stood between triple quotes, which `text` lacks
  };

  /// With `keep_history`, what is typed on a terminal is kept for later runs, in the user's state directory.
  LineReader(Console& console, bool keep_history);
  LineReader(const LineReader&) = delete;
  LineReader& operator=(const LineReader&) = delete;
  ~LineReader();

  bool interactive() const { return editor_ != nullptr; }

  /// Nothing at the end of input. Throws at an entry that is not text, or that `check_size` refuses; the next call goes
  /// on from the one after. A terminal shows `status` before the prompt.
  std::optional<Entry> next(const std::string& status, const SizeCheck& check_size);

 private:
  std::optional<std::string> next_unedited(const SizeCheck& check_size);
  std::optional<std::string> next_line(const SizeCheck& check_size);
  void skip_line();
  bool read_more();
  void remember(const std::string& entry);
  void give_up_history(const Error& error);

  Console& console_;
  std::unique_ptr<LineEditor> editor_;
  std::filesystem::path history_file_;  ///< empty if none is kept
  TextStream stream_{"-"};
  std::string unread_;
  std::size_t lines_ = 0;
  bool inside_line_ = false;
  bool after_cr_ = false;
};

}  // namespace waste::cli
