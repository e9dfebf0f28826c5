#pragma once
// The console's UTF-16 as UTF-8, whatever its code page.

#include <string_view>

#include "io/platform/windows/win32.hpp"

namespace waste::io::windows {

bool is_console(HANDLE handle);

/// As read_next(). Lines end in LF, Ctrl-Z or Ctrl-D at the start of one is the end, and Ctrl-C is EINTR.
std::int64_t read_console(HANDLE console, std::span<char> buffer);
/// Whether characters have been typed or pasted that read_console() has yet to give.
bool console_has_input(HANDLE console);

bool write_console(HANDLE console, std::string_view text);

}  // namespace waste::io::windows
