#include "cli/terminal/line_reader.hpp"

#include <histedit.h>
#include <langinfo.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <cwchar>
#include <new>
#include <string_view>
#include <utility>

#include "support/fail.hpp"
#include "support/text_file.hpp"
#include "support/utf8.hpp"

namespace waste::cli {
namespace {

char* input_prompt(EditLine* /*editor*/) {
  static std::array<char, 3> prompt{"> "};
  return prompt.data();
}

/// libedit drops what the locale cannot spell, and the model takes UTF-8 whatever the locale says.
void use_utf8_characters() {
  std::setlocale(LC_CTYPE, "");
  if (std::string_view(::nl_langinfo(CODESET)) != "UTF-8") std::setlocale(LC_CTYPE, "C.UTF-8");
}

}  // namespace

class LineReader::Editor {
 public:
  Editor() {
    constexpr int lines_remembered = 1000;
    if (!editor_ || !history_) throw std::bad_alloc();
    HistEvent event{};
    history(history_.get(), &event, H_SETSIZE, lines_remembered);
    el_set(editor_.get(), EL_EDITOR, "emacs");
    el_set(editor_.get(), EL_PROMPT, input_prompt);
    el_set(editor_.get(), EL_HIST, history, history_.get());
    el_set(editor_.get(), EL_SIGNAL, 1);
    el_set(editor_.get(), EL_CLIENTDATA, this);
    el_wset(editor_.get(), EL_GETCFN, &Editor::read_key);
    el_source(editor_.get(), nullptr);

    // While editing, Ctrl-C is a key that clears the line. As a signal it could arrive between two reads.
    el_set(editor_.get(), EL_SETTY, "-d", "intr=", nullptr);
    el_set(editor_.get(), EL_BIND, "^C", "em-kill-line", nullptr);

    // One that just misses a reply must not end the chat.
    struct sigaction action{};
    action.sa_handler = [](int) {};
    ::sigaction(SIGINT, &action, &previous_);
  }
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;
  ~Editor() { ::sigaction(SIGINT, &previous_, nullptr); }

  std::optional<std::string> next(Console& console) {
    el_set(editor_.get(), EL_PREP_TERM, 1);  // or keys typed as the prompt appears would miss the editor
    int count = 0;
    saw_invalid_ = false;
    const char* typed = el_gets(editor_.get(), &count);
    if (typed == nullptr) {
      console.print("\n");
      return std::nullopt;
    }
    std::string line = typed;
    if (line.ends_with('\n')) line.pop_back();
    HistEvent event{};
    if (!line.empty()) history(history_.get(), &event, H_ENTER, line.c_str());
    if (saw_invalid_ && line.find("\uFFFD") != std::string::npos) {
      fail(ErrorCode::invalid_argument, "the line has bytes that are not valid UTF-8; set the terminal to UTF-8");
    }
    return line;
  }

 private:
  /// libedit's own reader drops bytes that are not UTF-8. This one shows them as U+FFFD.
  static int read_key(EditLine* editor, wchar_t* key) {
    void* data = nullptr;
    el_get(editor, EL_CLIENTDATA, &data);
    Editor& self = *static_cast<Editor*>(data);
    for (std::string bytes; self.keys_.empty();) {
      char byte = 0;
      const ssize_t got = becomes_readable(STDIN_FILENO, -1) ? ::read(STDIN_FILENO, &byte, 1) : -1;
      if (got < 0 && (errno == EINTR || errno == EAGAIN)) continue;
      if (got <= 0) return static_cast<int>(got);
      bytes += byte;
      self.characters_.feed({&byte, 1}, self.keys_);
      if (!self.keys_.empty() && !is_valid_utf8(bytes)) self.saw_invalid_ = true;
    }
    std::mbstate_t state{};
    const std::size_t length = std::mbrtowc(key, self.keys_.data(), self.keys_.size(), &state);
    self.keys_.erase(0, std::max<std::size_t>(length, 1));
    return 1;
  }

  Utf8Stream characters_;
  std::string keys_;  ///< whole characters that libedit has yet to take
  bool saw_invalid_ = false;
  std::unique_ptr<History, void (*)(History*)> history_{history_init(), history_end};
  std::unique_ptr<EditLine, void (*)(EditLine*)> editor_{el_init("waste-pipe", stdin, stdout, stderr), el_end};
  struct sigaction previous_{};
};

LineReader::LineReader(Console& console) : console_(console) {
  if (::isatty(STDIN_FILENO) == 0 || ::isatty(STDOUT_FILENO) == 0) return;
  use_utf8_characters();
  editor_ = std::make_unique<Editor>();
}

LineReader::~LineReader() = default;

std::optional<std::string> LineReader::next(const SizeCheck& check_size) {
  if (editor_) return editor_->next(console_);
  if (std::exchange(inside_line_, false)) skip_line();
  console_.print(input_prompt(nullptr));
  std::optional<std::string> line = next_unedited(check_size);
  if (!line) console_.print("\n");
  return line;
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

std::optional<std::string> LineReader::next_unedited(const SizeCheck& check_size) {
  constexpr std::size_t longest_command_bytes = 8 * kib;
  ++lines_;
  inside_line_ = true;
  std::size_t end = unread_.find('\n');
  for (bool more = true; more && end == std::string::npos;) {
    const std::size_t searched = unread_.size();
    if (searched > longest_command_bytes) check_size(searched);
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
