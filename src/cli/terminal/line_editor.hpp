#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <string>

#include "cli/input/text_stream.hpp"
#include "cli/terminal/keyboard.hpp"
#include "io/terminal.hpp"

struct editline;

namespace waste::cli {

/// libedit on the terminal, taught pastes and messages of several lines. Between calls the terminal neither echoes nor
/// gathers lines, so what is typed or pasted during a reply waits unharmed for the next call.
/// Windows has no libedit: see console_line_editor.cpp.
class LineEditor {
 public:
  struct Entry {
    std::string text;
    bool began_with_paste = false;  ///< so that any triple quotes there are part of the text
  };

  LineEditor();
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;
  ~LineEditor();

  /// Nothing on Ctrl-D. Throws at a paste that `check_size` refuses, and at bytes that are not UTF-8.
  std::optional<Entry> edit(std::string prompt, const SizeCheck& check_size);
  /// For Up and Ctrl-R to find.
  void remember(const std::string& entry);

 private:
  struct Library;

  static LineEditor& of(editline* editor);
  static int read_key(editline* editor, wchar_t* key);
  /// What libedit is to take the next key for. Nothing if the terminal has gone.
  std::optional<wchar_t> translate_key();
  wchar_t on_enter();
  wchar_t insert(std::string text);

  io::TerminalMode mode_;
  Keyboard keyboard_;
  std::unique_ptr<Library> library_;

  // Of the entry being edited.
  std::string prompt_;
  const SizeCheck* check_size_ = nullptr;
  std::string to_insert_;
  bool began_with_paste_ = false;
  std::exception_ptr failure_;
};

}  // namespace waste::cli
