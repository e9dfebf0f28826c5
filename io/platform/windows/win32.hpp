#pragma once
// What the Windows forms of io/ share.

#include <windows.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <type_traits>

#if defined(_GLIBCXX_RELEASE) && _GLIBCXX_RELEASE < 13
#error "This std::filesystem may read UTF-8 names as Latin-1; use GCC 13 or later"
#endif

namespace waste::io::windows {

inline constexpr DWORD share_all = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
/// What one call moves at most: a count of bytes has 32 bits.
inline constexpr std::size_t largest_transfer = std::size_t{1} << 30;

/// Leaves the thread's last error as it was.
struct HandleCloser {
  void operator()(HANDLE handle) const;
};
/// Null, and never INVALID_HANDLE_VALUE, if there is none.
using Handle = std::unique_ptr<std::remove_pointer_t<HANDLE>, HandleCloser>;

inline Handle own(HANDLE handle) { return Handle(handle == INVALID_HANDLE_VALUE ? nullptr : handle); }

HANDLE handle_of(int descriptor);
/// −1, with errno set from the last error, if there is none.
int descriptor_of(Handle handle);

/// A file or a directory that exists. With no `access`, only to ask about it.
Handle open_entry(const std::filesystem::path& path, DWORD access = 0, DWORD flags = 0);
/// Another handle to the same file, for overlapped reads.
Handle reopen_for_reads(int descriptor, bool direct);

int errno_of(DWORD error);
/// Passes on the result of a call, with errno set if it failed.
bool with_errno(BOOL succeeded);

/// What Windows asks of an unbuffered read. Wine takes any, so tests there would miss a fault without this check.
bool is_aligned(std::uint64_t offset, std::span<const std::byte> buffer);

}  // namespace waste::io::windows
