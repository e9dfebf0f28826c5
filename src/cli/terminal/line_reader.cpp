#include "cli/terminal/line_reader.hpp"

#include <histedit.h>
#include <langinfo.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <new>
#include <string_view>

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
    const char* typed = el_gets(editor_.get(), &count);
    if (typed == nullptr) {
      const bool interrupted = count < 0 && errno == EINTR;
      console.print("\n");
      return interrupted ? std::optional<std::string>("") : std::nullopt;
    }
    std::string line = typed;
    if (line.ends_with('\n')) line.pop_back();
    HistEvent event{};
    if (!line.empty()) history(history_.get(), &event, H_ENTER, line.c_str());
    return line;
  }

 private:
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

std::optional<std::string> LineReader::next() {
  if (editor_) return editor_->next(console_);
  console_.print(input_prompt(nullptr));
  if (std::string line; std::getline(std::cin, line)) return line;
  console_.print("\n");
  return std::nullopt;
}

}  // namespace waste::cli
