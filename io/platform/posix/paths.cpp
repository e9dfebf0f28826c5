#ifndef _WIN32

#include "io/paths.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#ifdef __APPLE__
#include <sys/mount.h>
#endif

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <system_error>

#include "io/atomic_file.hpp"
#include "io/descriptor.hpp"
#include "io/error.hpp"
#include "io/system.hpp"

namespace waste::io {

bool rename_file(const std::filesystem::path& from, const std::filesystem::path& to) {
  return std::rename(from.c_str(), to.c_str()) == 0;
}

bool delete_file(const std::filesystem::path& path) { return ::unlink(path.c_str()) == 0; }

bool delete_empty_directory(const std::filesystem::path& path) { return ::rmdir(path.c_str()) == 0; }

bool makes_links() { return true; }

bool make_symbolic_link(const std::filesystem::path& target, const std::filesystem::path& link) {
  return ::symlink(target.c_str(), link.c_str()) == 0;
}

bool make_hard_link(const std::filesystem::path& target, const std::filesystem::path& link) {
  return ::link(target.c_str(), link.c_str()) == 0;
}

bool may_write(const std::filesystem::path& path) { return ::access(path.c_str(), W_OK) == 0; }

bool may_read_and_write(const std::filesystem::path& path) { return ::access(path.c_str(), R_OK | W_OK) == 0; }

bool is_own_file(const std::filesystem::path& path) {
  struct stat status = {};
  return ::lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == ::geteuid();
}

std::optional<std::uint64_t> free_bytes(const std::filesystem::path& directory) {
#ifdef __APPLE__  // whose statvfs() counts blocks in 32 bits, which a large drive overflows
  struct statfs drive{};
  if (::statfs(directory.c_str(), &drive) != 0) return std::nullopt;
  return drive.f_bavail * drive.f_bsize;
#else
  struct statvfs drive{};
  if (::statvfs(directory.c_str(), &drive) != 0) return std::nullopt;
  return std::uint64_t{drive.f_bavail} * drive.f_frsize;
#endif
}

std::filesystem::path make_temporary_directory(std::string_view prefix) {
  std::error_code reported_below;
  std::string pattern = (std::filesystem::temp_directory_path(reported_below) / prefix).string().append("XXXXXX");
  if (::mkdtemp(pattern.data()) == nullptr) throw Error::from_errno("create the temporary directory", pattern, errno);
  return pattern;
}

// Any other failure of flock() means that the filesystem has no locks.
int lock_directory(const std::filesystem::path& directory) {
  const int descriptor = ::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0 || ::flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return descriptor;
  close_descriptor(descriptor);
  return -1;
}

void sync_directory(const std::filesystem::path& directory) {
  const int descriptor = ::open(directory.empty() ? "." : directory.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw Error::from_errno("open", directory.native(), errno);
  const int error = make_durable(descriptor) ? 0 : errno;
  ::close(descriptor);
  if (error != 0 && error != EINVAL)
    throw Error::from_errno("sync", directory.native(), error);  // EINVAL: the filesystem has no such thing
}

}  // namespace waste::io

#endif
