#ifdef _WIN32

#include "io/platform/windows/win32.hpp"

#include <array>
#include <cerrno>
#include <system_error>

#include "io/file.hpp"

namespace waste::io::windows {

void HandleCloser::operator()(HANDLE handle) const {
  const DWORD error = GetLastError();
  CloseHandle(handle);
  SetLastError(error);
}

// A handle is a multiple of 4, and not 0, so none is taken for a standard stream.
HANDLE handle_of(int descriptor) {
  constexpr std::array streams{STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE};
  if (descriptor < 0) return nullptr;  // −1 would be this process
  return descriptor < std::ssize(streams) ? GetStdHandle(streams[descriptor]) : LongToHandle(descriptor);
}

int descriptor_of(Handle handle) { return with_errno(handle != nullptr) ? HandleToLong(handle.release()) : -1; }

Handle open_entry(const std::filesystem::path& path, DWORD access, DWORD flags) {
  return own(CreateFileW(path.c_str(), access, share_all, nullptr, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS | flags,
                         nullptr));
}

Handle reopen_for_reads(int descriptor, bool direct) {
  const DWORD flags = FILE_FLAG_OVERLAPPED | (direct ? FILE_FLAG_NO_BUFFERING : 0);
  return own(ReOpenFile(handle_of(descriptor), GENERIC_READ, share_all, flags));
}

int errno_of(DWORD error) {
  switch (error) {
    case ERROR_INVALID_NAME:
    case ERROR_BAD_PATHNAME:
    case ERROR_BAD_NETPATH:
      return ENOENT;
    case ERROR_NO_DATA:
    case ERROR_BROKEN_PIPE:
      return EPIPE;
    case ERROR_INVALID_HANDLE:
      return EBADF;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION:
      return EBUSY;
    case ERROR_HANDLE_DISK_FULL:
      return ENOSPC;
    // Too many pages are pinned by other reads just now.
    case ERROR_WORKING_SET_QUOTA:
    case ERROR_NO_SYSTEM_RESOURCES:
    case ERROR_INVALID_USER_BUFFER:
      return EAGAIN;
    default:
      const std::error_condition known = std::system_category().default_error_condition(static_cast<int>(error));
      return known && known.category() == std::generic_category() ? known.value() : EIO;
  }
}

bool with_errno(BOOL succeeded) {
  if (succeeded == FALSE) errno = errno_of(GetLastError());
  return succeeded != FALSE;
}

bool is_aligned(std::uint64_t offset, std::span<const std::byte> buffer) {
  return (offset | buffer.size() | reinterpret_cast<std::uintptr_t>(buffer.data())) % block_bytes == 0;
}

}  // namespace waste::io::windows

#endif
