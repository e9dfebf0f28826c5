#include "io/atomic_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <utility>

#include "io/error.hpp"
#include "io/system.hpp"

namespace waste::io {

void sync_directory(const std::filesystem::path& directory) {
  const int descriptor = ::open(directory.empty() ? "." : directory.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw Error::from_errno("open", directory.native(), errno);
  const int error = make_durable(descriptor) ? 0 : errno;
  ::close(descriptor);
  if (error != 0 && error != EINVAL)
    throw Error::from_errno("sync", directory.native(), error);  // EINVAL: the filesystem has no such thing
}

AtomicFile::AtomicFile(std::filesystem::path path, Readers readers)
    : path_(std::move(path)),
      temporary_(fmt::format("{}.{:08x}.tmp", path_.string(), std::random_device()())),
      descriptor_(::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                         readers == Readers::owner ? 0600 : 0666)) {
  if (descriptor_ < 0) throw Error::from_errno("write", path_.native(), errno);
}

AtomicFile::~AtomicFile() {
  ::close(descriptor_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw Error::from_errno("write", path_.native(), errno);
    if (written > 0) bytes = bytes.subspan(static_cast<std::size_t>(written));
  }
}

void AtomicFile::commit() {
  if (!make_durable(descriptor_) || std::rename(temporary_.c_str(), path_.c_str()) != 0)
    throw Error::from_errno("write", path_.native(), errno);
  temporary_.clear();
  sync_directory(path_.parent_path());
}

void write_file_atomically(const std::filesystem::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(bytes)));
  file.commit();
}

}  // namespace waste::io
