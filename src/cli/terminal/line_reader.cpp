#include "cli/terminal/line_reader.hpp"

#include <fmt/format.h>

#include <string_view>
#include <utility>

#include "cli/terminal/history_file.hpp"
#include "cli/terminal/line_editor.hpp"
#include "cli/terminal/typed_text.hpp"
#include "io/descriptor.hpp"
#include "io/terminal.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/strings.hpp"
#include "support/text_file.hpp"

namespace waste::cli {
namespace {

constexpr const char* input_prompt = "> ";
constexpr std::size_t longest_command_bytes = 8 * kib;
constexpr std::size_t longest_paste_bytes = mib;  // the editor keeps 16 bytes for each

LineReader::Entry without_quotes(std::string text) {
  if (const auto content = block_content(text)) return {std::string(*content), true};
  return {std::move(text), false};
}

}  // namespace

LineReader::LineReader(Console& console, bool keep_history) : console_(console) {
  if (!io::is_terminal(io::standard_input) || !io::is_terminal(io::standard_output)) return;
  editor_ = std::make_unique<LineEditor>();
  if (!keep_history) return;
  try {
    history_file_ = user_state_dir() / "history.json";
    for (const std::string& entry : read_history(history_file_)) editor_->remember(entry);
  } catch (const Error& error) {
    give_up_history(error);
  }
}

LineReader::~LineReader() = default;

std::optional<LineReader::Entry> LineReader::next(const std::string& status, const SizeCheck& check_size) {
  const SizeCheck check_message_size = [&](std::size_t bytes) {
    if (bytes > longest_command_bytes) check_size(bytes);
    if (const std::uint64_t limit = editor_ ? longest_paste_bytes : max_text_bytes; bytes > limit) {
      fail(ErrorCode::context_full, "the text is longer than the limit of {}{}", format_size(limit),
           editor_ ? " for a paste; /file takes more" : "");
    }
  };
  if (!editor_) {
    if (std::optional<std::string> text = next_unedited(check_message_size)) return without_quotes(std::move(*text));
  } else if (std::optional<LineEditor::Entry> typed = editor_->edit(status + input_prompt, check_message_size)) {
    remember(typed->text);
    if (typed->began_with_paste) return Entry{std::move(typed->text), false};
    return without_quotes(std::move(typed->text));
  }
  console_.print("\n");
  return std::nullopt;
}

void LineReader::remember(const std::string& entry) try {
  if (trim(entry).empty()) return;
  editor_->remember(entry);
  if (!history_file_.empty()) add_to_history(history_file_, entry);
} catch (const Error& error) {
  give_up_history(error);
}

void LineReader::give_up_history(const Error& error) {
  history_file_.clear();
  console_.note(fmt::format("this chat's history is not kept: {}", error.what()));
}

std::optional<std::string> LineReader::next_unedited(const SizeCheck& check_size) {
  if (std::exchange(inside_line_, false)) skip_line();
  console_.print(input_prompt);
  std::optional<std::string> text = next_line(check_size);
  if (!text) return text;

  // The rest of a block must not be taken for messages and commands, so what goes wrong inside one ends the chat.
  const std::size_t first_line = lines_;
  try {
    for (QuotedBlock block(*text); block.is_open();) {
      const std::optional<std::string> line = next_line(check_size);
      if (!line) fail(ErrorCode::bad_file, "it is never closed");
      text->append("\n").append(*line);
      check_size(text->size());
      block.add_line(*line);
    }
  } catch (const Error& error) {
    fail(ErrorCode::bad_file, "the quoted text at line {} of {} cannot be sent: {}", first_line, stream_.name(),
         error.what());
  }
  return text;
}

bool LineReader::read_more() {
  std::string block;
  const bool more = stream_.append_to(block);
  if (block.empty()) return more;
  // A CR ends its line at once, since the sender may be waiting, so the LF of a CRLF may come with the next block.
  if (std::exchange(after_cr_, block.back() == '\r') && block.front() == '\n') block.erase(0, 1);
  normalise_line_ends(block);
  unread_ += block;
  return more;
}

std::optional<std::string> LineReader::next_line(const SizeCheck& check_size) {
  ++lines_;
  inside_line_ = true;
  std::size_t end = unread_.find('\n');
  for (bool more = true; more && end == std::string::npos;) {
    const std::size_t searched = unread_.size();
    check_size(searched);
    more = read_more();
    end = unread_.find('\n', searched);
  }
  inside_line_ = false;
  if (unread_.empty()) return std::nullopt;

  std::string line = unread_.substr(0, end);
  unread_.erase(0, line.size() + 1);
  require_text(line, stream_.name(), lines_);
  return line;
}

void LineReader::skip_line() {
  for (std::uint64_t skipped = 0; unread_.find('\n') == std::string::npos;) {
    skipped += unread_.size();
    if (skipped > max_text_bytes) {
      fail(ErrorCode::bad_file, "line {} of {} is longer than the limit of {}", lines_, stream_.name(),
           format_size(max_text_bytes));
    }
    unread_.clear();
    if (!read_more()) return unread_.clear();
  }
  unread_.erase(0, unread_.find('\n') + 1);
}

}  // namespace waste::cli
