#pragma once

#include <array>
#include <csignal>

namespace waste::cli {

/// While one exists, the terminal marks what is pasted, and its settings may be changed freely: they are put back at
/// the end, on Ctrl-Z, and when a signal ends the process. Ctrl-C does nothing unless an Interrupt watches for it, so
/// that one that just misses a reply does not end the chat. Only one may exist at a time.
class TerminalMode {
 public:
  TerminalMode();
  TerminalMode(const TerminalMode&) = delete;
  TerminalMode& operator=(const TerminalMode&) = delete;
  ~TerminalMode();

  /// For a signal handler that is about to end the process. Does nothing if no TerminalMode exists.
  static void restore();
  /// Whether the process has come back from Ctrl-Z since the last call.
  static bool resumed();

 private:
  static constexpr std::array<int, 5> signals{SIGINT, SIGTSTP, SIGTERM, SIGHUP, SIGQUIT};
  std::array<struct sigaction, signals.size()> previous_{};
};

}  // namespace waste::cli
