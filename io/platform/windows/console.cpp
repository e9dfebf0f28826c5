#ifdef _WIN32

#include "io/platform/windows/console.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <string>

namespace waste::io::windows {
namespace {

std::string unread_line;

/// As read_console(), but of a whole line, into `unread_line`.
std::int64_t read_line(HANDLE console) {
  // The console takes no more keys than this, so a full buffer may lack the rest of a paste.
  std::wstring line(std::size_t{1} << 16, L'\0');
  DWORD count = 0;
  SetLastError(ERROR_SUCCESS);
  const BOOL succeeded = ReadConsoleW(console, line.data(), static_cast<DWORD>(line.size()), &count, nullptr);
  if (count == 0 && GetLastError() == ERROR_OPERATION_ABORTED) return -EINTR;
  if (succeeded == FALSE) return -errno_of(GetLastError());
  if (count + 2 >= line.size()) return -E2BIG;
  line.resize(count);
  if (line.empty() || line[0] == L'\x1a' || line[0] == L'\x04') return 0;
  std::erase(line, L'\r');

  unread_line.resize(3 * line.size());
  unread_line.resize(WideCharToMultiByte(CP_UTF8, 0, line.data(), static_cast<int>(line.size()), unread_line.data(),
                                         static_cast<int>(unread_line.size()), nullptr, nullptr));
  return std::ssize(unread_line);
}

}  // namespace

bool is_console(HANDLE handle) {
  DWORD mode = 0;
  return GetConsoleMode(handle, &mode) != FALSE;
}

std::int64_t read_console(HANDLE console, std::span<char> buffer) {
  if (unread_line.empty()) {
    if (const std::int64_t result = read_line(console); result <= 0) return result;
  }
  const std::size_t count = unread_line.copy(buffer.data(), buffer.size());
  unread_line.erase(0, count);
  return static_cast<std::int64_t>(count);
}

bool console_has_input(HANDLE console) {
  if (!unread_line.empty()) return true;
  std::array<INPUT_RECORD, 64> events{};
  DWORD count = 0;
  PeekConsoleInputW(console, events.data(), events.size(), &count);
  return std::ranges::any_of(std::span(events).first(count), [](const INPUT_RECORD& event) {
    const KEY_EVENT_RECORD& key = event.Event.KeyEvent;
    return event.EventType == KEY_EVENT && key.bKeyDown != FALSE && key.uChar.UnicodeChar != 0;
  });
}

bool write_console(HANDLE console, std::string_view text) {
  std::wstring wide(text.size(), L'\0');
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), static_cast<int>(text.size()), wide.data(),
                                  static_cast<int>(wide.size())));
  for (std::wstring_view rest = wide; !rest.empty();) {
    DWORD written = 0;
    if (!with_errno(WriteConsoleW(console, rest.data(), static_cast<DWORD>(rest.size()), &written, nullptr))) {
      return false;
    }
    rest.remove_prefix(written);
  }
  return true;
}

}  // namespace waste::io::windows

#endif
