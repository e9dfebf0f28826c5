#ifdef _WIN32

#include "io/paths.hpp"

#include <fmt/format.h>
#include <fmt/xchar.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "io/atomic_file.hpp"
#include "io/descriptor.hpp"
#include "io/error.hpp"
#include "io/links.hpp"
#include "io/platform/windows/owner.hpp"

namespace waste::io {
namespace {

/// Virus scanners and indexers open new files for a moment, which keeps them from being replaced or deleted.
template <class Change>
bool once_unused(const Change& change) {
  for (DWORD pause_ms = 1; change() == FALSE; pause_ms *= 2) {
    const DWORD error = GetLastError();
    if (pause_ms > 1000 || (error != ERROR_ACCESS_DENIED && error != ERROR_SHARING_VIOLATION)) {
      return windows::with_errno(FALSE);
    }
    Sleep(pause_ms);
  }
  return true;
}

bool has_no_links() {
  errno = ENOSYS;
  return false;
}

bool is_directory_entry(const std::filesystem::path& path) {
  const DWORD attributes = GetFileAttributesW(path.c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
}

}  // namespace

bool rename_file(const std::filesystem::path& from, const std::filesystem::path& to) {
  return once_unused(
      [&] { return MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH); });
}

// A link to a directory is itself a directory here. Removing it leaves what it leads to.
bool delete_file(const std::filesystem::path& path) {
  if (is_link(path) && is_directory_entry(path)) return delete_empty_directory(path);
  return once_unused([&] { return DeleteFileW(path.c_str()); });
}

bool delete_empty_directory(const std::filesystem::path& path) {
  return once_unused([&] { return RemoveDirectoryW(path.c_str()); });
}

bool makes_links() { return false; }

bool make_symbolic_link(const std::filesystem::path&, const std::filesystem::path&) { return has_no_links(); }

bool make_hard_link(const std::filesystem::path&, const std::filesystem::path&) { return has_no_links(); }

// Of a directory, the same right is that to add a file.
bool may_write(const std::filesystem::path& path) {
  return windows::with_errno(windows::open_entry(path, FILE_WRITE_DATA) != nullptr);
}

bool may_read_and_write(const std::filesystem::path& path) {
  return windows::with_errno(windows::open_entry(path, FILE_READ_DATA | FILE_WRITE_DATA) != nullptr);
}

bool is_own_file(const std::filesystem::path& path) {
  return entry_type(path) == std::filesystem::file_type::regular && windows::is_owned_by_user(path);
}

std::optional<std::uint64_t> free_bytes(const std::filesystem::path& directory) {
  ULARGE_INTEGER bytes{};
  if (!windows::with_errno(GetDiskFreeSpaceExW((directory / "").c_str(), &bytes, nullptr, nullptr)))
    return std::nullopt;
  return bytes.QuadPart;
}

// Each user has a place of their own for these.
std::filesystem::path make_temporary_directory(std::string_view prefix) {
  std::error_code reported_below;
  const std::filesystem::path parent = std::filesystem::temp_directory_path(reported_below);
  while (true) {
    std::filesystem::path path = parent / fmt::format("{}{:08x}", prefix, std::random_device()());
    if (windows::with_errno(CreateDirectoryW(path.c_str(), nullptr))) return path;
    if (const int error = errno; error != EEXIST) {
      throw Error::from_errno("create the temporary directory", path.string(), error);
    }
  }
}

// The lock is a named object of the machine's, since a file or a handle in the directory would stop its renaming.
int lock_directory(const std::filesystem::path& directory) {
  const std::optional<FileStatus> status = path_status(directory);
  if (!status) return -1;
  const std::wstring name = fmt::format(L"Global\\waste-pipe-{:x}-{:x}", status->drive, status->number);
  windows::Handle lock(CreateEventW(nullptr, FALSE, FALSE, name.c_str()));
  if (GetLastError() != (lock ? ERROR_ALREADY_EXISTS : ERROR_ACCESS_DENIED)) {
    return windows::descriptor_of(std::move(lock));
  }
  errno = EWOULDBLOCK;
  return -1;
}

// NTFS journals its directories, and flushing one writes the journal out. Other filesystems may refuse.
void sync_directory(const std::filesystem::path& directory) {
  if (const windows::Handle opened = windows::open_entry(directory.empty() ? "." : directory, FILE_WRITE_DATA)) {
    FlushFileBuffers(opened.get());
  }
}

}  // namespace waste::io

#endif
