#include "support/directory_lock.hpp"

#include <cerrno>

#include "io/descriptor.hpp"
#include "io/paths.hpp"
#include "support/fail.hpp"

namespace waste {

DirectoryLock::DirectoryLock(const std::filesystem::path& directory, std::string_view activity)
    : descriptor_(io::lock_directory(directory)) {
  if (descriptor_ >= 0) return;
  const int error = errno;
  if (error == EWOULDBLOCK) fail(ErrorCode::io, "another {} is writing to {}", activity, directory.string());
  fail(ErrorCode::io, "cannot write into {}: {}", directory.string(), std::generic_category().message(error));
}

DirectoryLock::~DirectoryLock() { io::close_descriptor(descriptor_); }

}  // namespace waste
