// LineEditor on Windows, whose console edits a line and keeps the history of this run by itself.
#ifdef _WIN32

#include <array>
#include <cerrno>
#include <exception>
#include <span>

#include "cli/terminal/line_editor.hpp"
#include "cli/terminal/typed_text.hpp"
#include "io/descriptor.hpp"
#include "support/fail.hpp"

namespace waste::cli {
namespace {

/// A line that follows sooner than this was pasted with the one before.
constexpr int paste_gap_ms = 25;

enum class LineEnd { enter, ctrl_c, input };

LineEnd append_console_line(std::string& text) {
  std::array<char, 4096> block{};
  do {
    const std::int64_t got = io::read_next(io::standard_input, block);
    if (got == 0) return LineEnd::input;
    if (got == -EINTR) return LineEnd::ctrl_c;
    if (got == -E2BIG) fail(ErrorCode::context_full, "the line is longer than the console takes; /file takes more");
    if (got < 0) throw io::Error::from_errno("read", "the console", static_cast<int>(-got));
    text.append(block.data(), static_cast<std::size_t>(got));
  } while (!text.ends_with('\n'));
  text.pop_back();
  return LineEnd::enter;
}

void show_prompt(std::string_view prompt) { io::write_all(io::standard_output, std::as_bytes(std::span(prompt))); }

}  // namespace

struct LineEditor::Library {};

LineEditor::LineEditor() = default;

LineEditor::~LineEditor() = default;

std::optional<LineEditor::Entry> LineEditor::edit(std::string prompt, const SizeCheck& check_size) {
  show_prompt(prompt);
  // A refusal waits for the end of the paste, whose rest would otherwise be taken for messages.
  std::exception_ptr refusal;
  for (std::string text;;) {
    LineEnd end = LineEnd::enter;
    try {
      end = append_console_line(text);
      check_size(text.size());
    } catch (const Error& error) {
      if (error.code() == ErrorCode::io) throw;
      refusal = std::current_exception();
    }
    if (end == LineEnd::input) return std::nullopt;
    if (end == LineEnd::ctrl_c || refusal) text.clear();
    if (end == LineEnd::ctrl_c) {
      refusal = nullptr;
      show_prompt("\n" + prompt);
    } else if (QuotedBlock(text).is_open() ||
               (command_word(text).empty() && io::becomes_readable(io::standard_input, paste_gap_ms))) {
      text += '\n';
    } else {
      if (refusal) std::rethrow_exception(refusal);
      return Entry{std::move(text)};
    }
  }
}

void LineEditor::remember(const std::string& /*entry*/) {}

}  // namespace waste::cli

#endif
