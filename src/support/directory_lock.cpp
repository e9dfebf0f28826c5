#include "support/directory_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>

#include "support/fail.hpp"

namespace waste {

DirectoryLock::DirectoryLock(const std::filesystem::path& directory, std::string_view activity)
    : descriptor_(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (descriptor_ < 0) {
    fail(ErrorCode::io, "cannot write into {}: {}", directory.string(), std::generic_category().message(errno));
  }
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    ::close(descriptor_);
    fail(ErrorCode::io, "another {} is writing to {}", activity, directory.string());
  }
}

DirectoryLock::~DirectoryLock() { ::close(descriptor_); }

}  // namespace waste
