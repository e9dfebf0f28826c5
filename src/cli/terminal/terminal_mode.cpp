#include "cli/terminal/terminal_mode.hpp"

#include <termios.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <string_view>

namespace waste::cli {
namespace {

termios users_settings{};
std::atomic<bool> settings_saved = false;
std::atomic<bool> takes_escapes = false;
std::atomic<bool> was_resumed = false;

void mark_pastes(bool on) {
  const std::string_view request = on ? "\x1b[?2004h" : "\x1b[?2004l";
  [[maybe_unused]] const ssize_t written = takes_escapes ? ::write(STDOUT_FILENO, request.data(), request.size()) : 0;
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

void ignore_signal(int /*signal*/) {}

}  // namespace

TerminalMode::TerminalMode() {
  const char* term = std::getenv("TERM");
  takes_escapes = term == nullptr || std::string_view(term) != "dumb";
  settings_saved = ::tcgetattr(STDIN_FILENO, &users_settings) == 0;
  for (std::size_t i = 0; i < signals.size(); ++i) {
    struct sigaction action{};
    action.sa_handler = signals[i] == SIGINT ? ignore_signal : on_leaving_terminal;
    action.sa_flags = SA_NODEFER | SA_RESTART;
    ::sigaction(signals[i], nullptr, &previous_[i]);
    if (previous_[i].sa_handler != SIG_IGN) ::sigaction(signals[i], &action, nullptr);
  }
  mark_pastes(true);
}

TerminalMode::~TerminalMode() {
  restore();
  settings_saved = false;
  for (std::size_t i = 0; i < signals.size(); ++i) ::sigaction(signals[i], &previous_[i], nullptr);
}

void TerminalMode::restore() {
  if (!settings_saved) return;
  mark_pastes(false);
  ::tcsetattr(STDIN_FILENO, TCSANOW, &users_settings);
}

bool TerminalMode::resumed() { return was_resumed.exchange(false); }

}  // namespace waste::cli
