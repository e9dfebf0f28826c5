#ifndef _WIN32

#include "io/descriptor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <string>
#include <system_error>

#include "io/system.hpp"

namespace waste::io {
namespace {

/// Without O_NONBLOCK, opening a named pipe would hang before it could be refused.
int open_without_waiting(const std::filesystem::path& path, int flags) {
  const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666);
  if (descriptor < 0 || ::fcntl(descriptor, F_SETFL, 0) == 0) return descriptor;
  close_descriptor(descriptor);
  return -1;
}

FileStatus status_from(const struct stat& status) {
#ifdef __APPLE__
  const timespec& changed = status.st_ctimespec;
#else
  const timespec& changed = status.st_ctim;
#endif
  using Kind = FileStatus::Kind;
  return {.kind = S_ISREG(status.st_mode)    ? Kind::regular
                  : S_ISFIFO(status.st_mode) ? Kind::pipe
                  : S_ISSOCK(status.st_mode) ? Kind::socket
                                             : Kind::other,
          .size = static_cast<std::uint64_t>(status.st_size),
          .changed_ns = std::int64_t{changed.tv_sec} * 1'000'000'000 + changed.tv_nsec,
          .drive = static_cast<std::uint64_t>(status.st_dev),
          .number = status.st_ino};
}

/// macOS refuses to move 2 GiB in one call.
std::size_t call_bytes(std::size_t bytes) { return std::min(bytes, std::size_t{1} << 30); }

/// As poll() for one descriptor.
int await_readable(int descriptor, int milliseconds) {
#ifdef __APPLE__  // whose poll() does not support devices, such as terminals
  if (descriptor < FD_SETSIZE) {
    fd_set descriptors{};
    FD_SET(descriptor, &descriptors);
    timeval limit{milliseconds / 1000, milliseconds % 1000 * 1000};
    const int ready = ::select(descriptor + 1, &descriptors, nullptr, nullptr, milliseconds < 0 ? nullptr : &limit);
    if (ready >= 0 || errno == EINTR) return ready;
  }
#endif
  pollfd readable{descriptor, POLLIN, 0};
  return ::poll(&readable, 1, milliseconds);
}

std::int64_t count_or_errno(ssize_t result) { return result < 0 ? -errno : result; }

}  // namespace

int open_descriptor(const std::filesystem::path& path, Opening how) {
  switch (how) {
    case Opening::read:
      return open_without_waiting(path, O_RDONLY);
    case Opening::update:
      return open_without_waiting(path, O_RDWR | O_CREAT);
    case Opening::create:
    case Opening::create_private:
      return ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, how == Opening::create ? 0666 : 0600);
    case Opening::read_stream:
    case Opening::await_stream:
      return ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | (how == Opening::await_stream ? O_NONBLOCK : 0));
    case Opening::write_stream:
      break;
  }
  return ::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY);
}

int duplicate_descriptor(int descriptor) { return ::fcntl(descriptor, F_DUPFD_CLOEXEC, 0); }

void close_descriptor(int descriptor) {
  const int saved_errno = errno;
  if (descriptor >= 0) ::close(descriptor);
  errno = saved_errno;
}

std::optional<int> descriptor_named(const std::filesystem::path& path) {
  if (path == "/dev/stdin") return standard_input;
  if (path == "/dev/stdout") return standard_output;
  if (path == "/dev/stderr") return standard_error;
  const std::string name = path.filename().string();
  std::error_code absent;
  int number = 0;
  const bool is_named = std::filesystem::equivalent(path.parent_path(), "/dev/fd", absent) &&
                        std::from_chars(name.data(), name.data() + name.size(), number).ec == std::errc{};
  return is_named ? std::optional(number) : std::nullopt;
}

bool is_read_only(int descriptor) { return (::fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY; }

std::optional<FileStatus> descriptor_status(int descriptor) {
  struct stat status = {};
  return ::fstat(descriptor, &status) == 0 ? std::optional(status_from(status)) : std::nullopt;
}

std::optional<FileStatus> path_status(const std::filesystem::path& path) {
  // On macOS such a name is no link to the file, but an entry of another filesystem.
  if (const std::optional<int> descriptor = descriptor_named(path)) return descriptor_status(*descriptor);
  struct stat status = {};
  return ::stat(path.c_str(), &status) == 0 ? std::optional(status_from(status)) : std::nullopt;
}

bool switch_direct_io(int& descriptor, bool on) { return set_direct_io(descriptor, on); }

std::int64_t read_at(int descriptor, std::uint64_t offset, std::span<std::byte> buffer, bool /*direct*/) noexcept {
  return count_or_errno(::pread(descriptor, buffer.data(), call_bytes(buffer.size()), static_cast<off_t>(offset)));
}

std::int64_t write_at(int descriptor, std::uint64_t offset, std::span<const std::byte> bytes) {
  return count_or_errno(::pwrite(descriptor, bytes.data(), call_bytes(bytes.size()), static_cast<off_t>(offset)));
}

std::int64_t read_next(int descriptor, std::span<char> buffer) {
  return count_or_errno(::read(descriptor, buffer.data(), buffer.size()));
}

bool write_all(int descriptor, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    if (const ssize_t written = ::write(descriptor, bytes.data(), call_bytes(bytes.size())); written >= 0) {
      bytes = bytes.subspan(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd writable{descriptor, POLLOUT, 0};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

bool set_size(int descriptor, std::uint64_t bytes) { return ::ftruncate(descriptor, static_cast<off_t>(bytes)) == 0; }

bool becomes_readable(int descriptor, int milliseconds) {
  int ready = 0;
  do {
    ready = await_readable(descriptor, milliseconds);
  } while (ready < 0 && errno == EINTR && milliseconds >= 0);
  return ready > 0;
}

bool has_unread_bytes(int descriptor) {
  int unread = 0;
  return ::ioctl(descriptor, FIONREAD, &unread) == 0 && unread > 0;
}

bool is_past_start(int descriptor) { return ::lseek(descriptor, 0, SEEK_CUR) > 0; }

}  // namespace waste::io

#endif
