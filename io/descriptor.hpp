#pragma once
// Open files, pipes and terminals, as each system has them. On Windows a descriptor is a handle, which fits an int.
// A failure is −1, false or nothing, with errno set.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>

namespace waste::io {

inline constexpr int standard_input = 0;
inline constexpr int standard_output = 1;
inline constexpr int standard_error = 2;

enum class Opening {
  read,            ///< for read_at()
  update,          ///< for read_at() and write_at(); created if missing
  create,          ///< for write_all(); it must not exist
  create_private,  ///< the same, and only this user may read it
  read_stream,     ///< for read_next(); waits for a named pipe's writer
  await_stream,    ///< the same, but becomes_readable() does the waiting
  write_stream,    ///< for write_all(); it must exist
};

/// Programs that this one starts do not inherit it. While it is open, the file may be renamed or deleted.
int open_descriptor(const std::filesystem::path& path, Opening how);
int duplicate_descriptor(int descriptor);
/// Does nothing given −1.
void close_descriptor(int descriptor);

/// The descriptor that a name such as /dev/fd/1 stands for.
std::optional<int> descriptor_named(const std::filesystem::path& path);
bool is_read_only(int descriptor);

struct FileStatus {
  enum class Kind { other, regular, pipe, socket };

  Kind kind = Kind::other;
  std::uint64_t size = 0;
  /// Of the last change to the file or its attributes, since 1970. Tools that restore a file's times leave this one.
  std::int64_t changed_ns = 0;
  std::uint64_t drive = 0;
  std::uint64_t number = 0;  ///< within the drive

  bool is_same_file(const FileStatus& other) const { return drive == other.drive && number == other.number; }
};

std::optional<FileStatus> descriptor_status(int descriptor);
/// Follows links.
std::optional<FileStatus> path_status(const std::filesystem::path& path);

/// As set_direct_io(), but Windows needs another descriptor for that, which replaces this one.
bool switch_direct_io(int& descriptor, bool on);

/// One attempt each: the bytes moved, or minus an errno value. `direct` says whether direct I/O is on.
std::int64_t read_at(int descriptor, std::uint64_t offset, std::span<std::byte> buffer, bool direct) noexcept;
std::int64_t write_at(int descriptor, std::uint64_t offset, std::span<const std::byte> bytes);
/// 0 at the end. Windows' console gives UTF-8, a line at a time.
std::int64_t read_next(int descriptor, std::span<char> buffer);

/// Waits for a reader that is slow. Windows' console takes UTF-8, in whole characters.
bool write_all(int descriptor, std::span<const std::byte> bytes);
bool set_size(int descriptor, std::uint64_t bytes);

/// Whether there is something to read, or the end, within that time. A negative time is until a signal comes.
bool becomes_readable(int descriptor, int milliseconds);
/// Whether bytes are there now, in a file or a pipe.
bool has_unread_bytes(int descriptor);
/// Of a regular file: whether some of it has been read.
bool is_past_start(int descriptor);

}  // namespace waste::io
