#ifndef _WIN32

#include "io/terminal.hpp"

#include <langinfo.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <string_view>

namespace waste::io {
namespace {

constexpr std::array<int, 6> terminal_signals{SIGINT, SIGWINCH, SIGTSTP, SIGTERM, SIGHUP, SIGQUIT};

std::array<struct sigaction, terminal_signals.size()> users_actions{};
termios users_settings{};
std::atomic<bool> settings_saved = false;
std::atomic<bool> marks_pastes = false;
std::atomic<bool> was_resumed = false;
std::atomic<bool> was_resized = false;

void mark_pastes(bool on) {
  const std::string_view request = on ? "\x1b[?2004h" : "\x1b[?2004l";
  [[maybe_unused]] const ssize_t written = marks_pastes ? ::write(STDOUT_FILENO, request.data(), request.size()) : 0;
}

/// Lets the signal do what it does by default. Only Ctrl-Z comes back from that.
void on_leaving_terminal(int signal) {
  const int saved_errno = errno;
  termios ours{};
  ::tcgetattr(STDIN_FILENO, &ours);
  TerminalMode::restore();

  struct sigaction by_default{};
  struct sigaction handler{};
  by_default.sa_handler = SIG_DFL;
  ::sigaction(signal, &by_default, &handler);
  std::raise(signal);
  ::sigaction(signal, &handler, nullptr);

  ::tcsetattr(STDIN_FILENO, TCSANOW, &ours);
  mark_pastes(true);
  was_resumed = true;
  errno = saved_errno;
}

void on_staying_in_terminal(int signal) {
  if (signal == SIGWINCH) was_resized = true;
}

bool terminal_is_dumb() {
  const char* term = std::getenv("TERM");
  return term != nullptr && std::string_view(term) == "dumb";
}

/// libedit drops what the locale cannot spell, and the model takes UTF-8 whatever the locale says.
void use_utf8_characters() {
  for (const char* locale : {"", "C.UTF-8", "UTF-8"}) {  // the last is that of macOS
    std::setlocale(LC_CTYPE, locale);
    if (std::string_view(::nl_langinfo(CODESET)) == "UTF-8") return;
  }
}

}  // namespace

bool is_terminal(int descriptor) { return ::isatty(descriptor) == 1; }

bool takes_escapes(int descriptor) { return is_terminal(descriptor) && !terminal_is_dumb(); }

std::size_t terminal_columns(int descriptor) {
  winsize size{};
  return ::ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

TerminalMode::TerminalMode() {
  use_utf8_characters();
  marks_pastes = !terminal_is_dumb();
  settings_saved = ::tcgetattr(STDIN_FILENO, &users_settings) == 0;
  for (std::size_t i = 0; i < terminal_signals.size(); ++i) {
    struct sigaction action{};
    const bool stays = terminal_signals[i] == SIGINT || terminal_signals[i] == SIGWINCH;
    action.sa_handler = stays ? on_staying_in_terminal : on_leaving_terminal;
    action.sa_flags = SA_NODEFER | SA_RESTART;
    ::sigaction(terminal_signals[i], nullptr, &users_actions[i]);
    if (users_actions[i].sa_handler != SIG_IGN) ::sigaction(terminal_signals[i], &action, nullptr);
  }
  mark_pastes(true);
}

TerminalMode::~TerminalMode() {
  restore();
  settings_saved = false;
  for (std::size_t i = 0; i < terminal_signals.size(); ++i)
    ::sigaction(terminal_signals[i], &users_actions[i], nullptr);
}

void TerminalMode::restore() {
  if (!settings_saved) return;
  mark_pastes(false);
  ::tcsetattr(STDIN_FILENO, TCSANOW, &users_settings);
}

bool TerminalMode::resumed() { return was_resumed.exchange(false); }

bool TerminalMode::resized() { return was_resized.exchange(false); }

}  // namespace waste::io

#endif
