#ifdef _WIN32

#include "io/terminal.hpp"

#include "io/platform/windows/console.hpp"

namespace waste::io {
namespace {

/// The latest handler is called first, so one of StopSignals comes before this.
BOOL WINAPI ignore_ctrl_c(DWORD event) { return event == CTRL_C_EVENT ? TRUE : FALSE; }

}  // namespace

bool is_terminal(int descriptor) { return windows::is_console(windows::handle_of(descriptor)); }

bool takes_escapes(int descriptor) {
  HANDLE console = windows::handle_of(descriptor);
  DWORD mode = 0;
  return GetConsoleMode(console, &mode) != FALSE &&
         SetConsoleMode(console, mode | ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != FALSE;
}

std::size_t terminal_columns(int descriptor) {
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  if (GetConsoleScreenBufferInfo(windows::handle_of(descriptor), &screen) == FALSE) return 80;
  return static_cast<std::size_t>(screen.srWindow.Right - screen.srWindow.Left) + 1;
}

TerminalMode::TerminalMode() { SetConsoleCtrlHandler(ignore_ctrl_c, TRUE); }

TerminalMode::~TerminalMode() { SetConsoleCtrlHandler(ignore_ctrl_c, FALSE); }

void TerminalMode::restore() {}

bool TerminalMode::resumed() { return false; }

bool TerminalMode::resized() { return false; }

}  // namespace waste::io

#endif
