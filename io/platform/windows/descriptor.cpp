#ifdef _WIN32

#include "io/descriptor.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <string_view>

#include "io/platform/windows/console.hpp"
#include "io/platform/windows/owner.hpp"

namespace waste::io {
namespace {

using windows::Handle;
using windows::handle_of;
using windows::with_errno;

Handle open_handle(const std::filesystem::path& path, Opening how) {
  const auto open = [&](DWORD access, DWORD disposition, DWORD flags) {
    return windows::own(CreateFileW(path.c_str(), access, windows::share_all, nullptr, disposition, flags, nullptr));
  };
  switch (how) {
    // Windows lets a handle that is not overlapped do one thing at a time.
    case Opening::read:
      return windows::open_entry(path, GENERIC_READ, FILE_FLAG_OVERLAPPED);
    case Opening::update:
      return open(GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS, FILE_FLAG_OVERLAPPED);
    case Opening::create:
      return open(GENERIC_WRITE, CREATE_NEW, 0);
    case Opening::create_private:
      return windows::create_private_file(path);
    case Opening::read_stream:
    case Opening::await_stream:
      return open(GENERIC_READ, OPEN_EXISTING, 0);
    case Opening::write_stream:
      break;
  }
  return open(GENERIC_WRITE, OPEN_EXISTING, 0);
}

std::optional<FileStatus> handle_status(HANDLE handle) {
  using Kind = FileStatus::Kind;
  if (const DWORD type = GetFileType(handle); type == FILE_TYPE_PIPE || type == FILE_TYPE_CHAR) {
    return FileStatus{.kind = type == FILE_TYPE_PIPE ? Kind::pipe : Kind::other};
  }
  BY_HANDLE_FILE_INFORMATION file{};
  FILE_BASIC_INFO times{};
  if (!with_errno(GetFileInformationByHandle(handle, &file)) ||
      !with_errno(GetFileInformationByHandleEx(handle, FileBasicInfo, &times, sizeof times))) {
    return std::nullopt;
  }
  // In units of 100 ns since 1601. FAT records only writes.
  const std::int64_t changed = std::max(times.ChangeTime.QuadPart, times.LastWriteTime.QuadPart);
  constexpr std::int64_t start_of_1970 = 116'444'736'000'000'000;
  constexpr std::int64_t latest = INT64_MAX / 100;
  const auto join = [](std::uint64_t high, std::uint64_t low) { return high << 32 | low; };
  return FileStatus{.kind = (file.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? Kind::other : Kind::regular,
                    .size = join(file.nFileSizeHigh, file.nFileSizeLow),
                    .changed_ns = std::clamp<std::int64_t>(changed - start_of_1970, 0, latest) * 100,
                    .drive = file.dwVolumeSerialNumber,
                    .number = join(file.nFileIndexHigh, file.nFileIndexLow)};
}

DWORD transfer_bytes(std::size_t bytes) { return static_cast<DWORD>(std::min(bytes, windows::largest_transfer)); }

/// Waits for what `start` begins at an offset of an overlapped handle. Returns as read_at() does.
template <class Start>
std::int64_t transfer_at(HANDLE file, std::uint64_t offset, const Start& start) {
  const Handle done(CreateEventW(nullptr, TRUE, FALSE, nullptr));
  OVERLAPPED request{};
  request.Offset = static_cast<DWORD>(offset);
  request.OffsetHigh = static_cast<DWORD>(offset >> 32);
  request.hEvent = done.get();
  DWORD count = 0;
  if (done && (start(request) != FALSE || GetLastError() == ERROR_IO_PENDING) &&
      GetOverlappedResult(file, &request, &count, TRUE) != FALSE) {
    return count;
  }
  return GetLastError() == ERROR_HANDLE_EOF ? 0 : -windows::errno_of(GetLastError());
}

/// Nothing if it is no pipe, or once the writer has gone.
std::optional<DWORD> bytes_in_pipe(HANDLE pipe) {
  DWORD bytes = 0;
  return PeekNamedPipe(pipe, nullptr, 0, nullptr, &bytes, nullptr) != FALSE ? std::optional(bytes) : std::nullopt;
}

bool is_readable(HANDLE handle) {
  if (windows::is_console(handle)) return windows::console_has_input(handle);
  return GetFileType(handle) != FILE_TYPE_PIPE || bytes_in_pipe(handle) != 0U;
}

std::uint64_t position_of(HANDLE file) {
  LARGE_INTEGER position{};
  SetFilePointerEx(file, {}, &position, FILE_CURRENT);
  return static_cast<std::uint64_t>(position.QuadPart);
}

}  // namespace

int open_descriptor(const std::filesystem::path& path, Opening how) {
  if (const std::optional<int> standard = descriptor_named(path)) return duplicate_descriptor(*standard);
  const int descriptor = windows::descriptor_of(open_handle(path, how));
  if (std::error_code absent; descriptor < 0 && errno == EACCES) errno = is_directory(path, absent) ? EISDIR : EACCES;
  return descriptor;
}

int duplicate_descriptor(int descriptor) {
  HANDLE copy = nullptr;
  DuplicateHandle(GetCurrentProcess(), handle_of(descriptor), GetCurrentProcess(), &copy, 0, FALSE,
                  DUPLICATE_SAME_ACCESS);
  return windows::descriptor_of(windows::own(copy));
}

void close_descriptor(int descriptor) {
  if (descriptor >= 0) CloseHandle(handle_of(descriptor));
}

std::optional<int> descriptor_named(const std::filesystem::path& path) {
  constexpr std::array<std::wstring_view, 3> names{L"/dev/stdin", L"/dev/stdout", L"/dev/stderr"};
  const auto* const found = std::ranges::find(names, path.native());
  return found == names.end() ? std::nullopt : std::optional(static_cast<int>(found - names.begin()));
}

bool is_read_only(int descriptor) { return descriptor == standard_input; }

std::optional<FileStatus> descriptor_status(int descriptor) { return handle_status(handle_of(descriptor)); }

std::optional<FileStatus> path_status(const std::filesystem::path& path) {
  if (const std::optional<int> standard = descriptor_named(path)) return descriptor_status(*standard);
  const Handle entry = windows::open_entry(path);
  return with_errno(entry != nullptr) ? handle_status(entry.get()) : std::nullopt;
}

bool switch_direct_io(int& descriptor, bool on) {
  const int reopened = windows::descriptor_of(windows::reopen_for_reads(descriptor, on));
  if (reopened < 0) return false;
  close_descriptor(descriptor);
  descriptor = reopened;
  return true;
}

std::int64_t read_at(int descriptor, std::uint64_t offset, std::span<std::byte> buffer, bool direct) noexcept {
  if (direct && !windows::is_aligned(offset, buffer)) return -EINVAL;
  HANDLE file = handle_of(descriptor);
  return transfer_at(file, offset, [&](OVERLAPPED& request) {
    return ReadFile(file, buffer.data(), transfer_bytes(buffer.size()), nullptr, &request);
  });
}

std::int64_t write_at(int descriptor, std::uint64_t offset, std::span<const std::byte> bytes) {
  HANDLE file = handle_of(descriptor);
  return transfer_at(file, offset, [&](OVERLAPPED& request) {
    return WriteFile(file, bytes.data(), transfer_bytes(bytes.size()), nullptr, &request);
  });
}

std::int64_t read_next(int descriptor, std::span<char> buffer) {
  HANDLE stream = handle_of(descriptor);
  if (windows::is_console(stream)) return windows::read_console(stream, buffer);
  for (DWORD count = 0; ReadFile(stream, buffer.data(), transfer_bytes(buffer.size()), &count, nullptr) != FALSE;) {
    // A pipe passes on even an empty write, which is not its end.
    if (count > 0 || !bytes_in_pipe(stream)) return count;
  }
  return GetLastError() == ERROR_BROKEN_PIPE ? 0 : -windows::errno_of(GetLastError());
}

bool write_all(int descriptor, std::span<const std::byte> bytes) {
  HANDLE stream = handle_of(descriptor);
  if (windows::is_console(stream)) {
    return windows::write_console(stream, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }
  for (DWORD count = 0; !bytes.empty(); bytes = bytes.subspan(count)) {
    if (!with_errno(WriteFile(stream, bytes.data(), transfer_bytes(bytes.size()), &count, nullptr))) return false;
  }
  return true;
}

bool set_size(int descriptor, std::uint64_t bytes) {
  FILE_END_OF_FILE_INFO end{};
  end.EndOfFile.QuadPart = static_cast<LONGLONG>(bytes);
  return with_errno(SetFileInformationByHandle(handle_of(descriptor), FileEndOfFileInfo, &end, sizeof end));
}

// An anonymous pipe cannot be waited for. With no limit of time, the read that follows does the waiting.
bool becomes_readable(int descriptor, int milliseconds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(milliseconds);
  while (milliseconds >= 0 && !is_readable(handle_of(descriptor))) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    Sleep(5);
  }
  return true;
}

bool has_unread_bytes(int descriptor) {
  HANDLE stream = handle_of(descriptor);
  const FileStatus status = handle_status(stream).value_or(FileStatus{});
  if (status.kind == FileStatus::Kind::pipe) return bytes_in_pipe(stream).value_or(0) > 0;
  return status.kind == FileStatus::Kind::regular && position_of(stream) < status.size;
}

bool is_past_start(int descriptor) { return position_of(handle_of(descriptor)) > 0; }

}  // namespace waste::io

#endif
