#pragma once

#include <cstddef>

namespace waste::io {

bool is_terminal(int descriptor);
/// Whether it is a terminal that obeys escape sequences, which Windows' console is asked to.
bool takes_escapes(int descriptor);
/// 80 if unknown.
std::size_t terminal_columns(int descriptor);

/// While one exists, the terminal marks what is pasted, and its settings may be changed freely: they are put back at
/// the end, on Ctrl-Z, and when a signal ends the process. Ctrl-C does nothing unless StopSignals watches for it, so
/// that one that just misses a reply does not end the chat. From then on the C library's characters are UTF-8.
/// On Windows it only does that to Ctrl-C. Only one may exist at a time.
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
  /// Whether the window has changed its size since the last call.
  static bool resized();
};

}  // namespace waste::io
