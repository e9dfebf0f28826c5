#include "container/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "io/system.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"
#include "support/sizes.hpp"

namespace waste::container {

File::File(std::filesystem::path path, Mode mode) : path_(std::move(path)) {
  // O_NONBLOCK keeps a named pipe in a file's place from hanging the open; on a regular file it does nothing.
  const int access = mode == Mode::read ? O_RDONLY : O_RDWR | O_CREAT;
  descriptor_ = ::open(path_.c_str(), access | O_CLOEXEC | O_NONBLOCK, 0666);
  if (descriptor_ < 0) fail_with_errno("open", path_);
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    ::close(descriptor_);
    fail(ErrorCode::io, "{} is not a regular file", path_.string());
  }
}

File::~File() { ::close(descriptor_); }

std::uint64_t File::size() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) fail_with_errno("read", path_);
  return static_cast<std::uint64_t>(status.st_size);
}

void File::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t got = ::pread(descriptor_, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (got < 0 && errno != EINTR) fail_with_errno("read", path_);
    if (got == 0) fail(ErrorCode::bad_file, "{} is cut short: it ends before byte {}", path_.string(), offset + done);
    if (got > 0) done += static_cast<std::size_t>(got);
  }
}

void File::scan(std::uint64_t offset, std::uint64_t count, const std::stop_token& stop,
                const std::function<void(std::span<const std::byte>)>& on_block) const {
  std::vector<std::byte> buffer(std::min(count, mib));
  for (std::uint64_t done = 0; done < count; done += buffer.size()) {
    if (stop.stop_requested()) fail(ErrorCode::cancelled, "stopped while reading {}", path_.string());
    const auto block = std::span(buffer).first(std::min<std::uint64_t>(buffer.size(), count - done));
    read(offset + done, block);
    on_block(block);
  }
}

std::uint32_t File::checksum(std::uint64_t offset, std::uint64_t count, const std::stop_token& stop) const {
  std::uint32_t crc = 0;
  scan(offset, count, stop, [&](std::span<const std::byte> block) { crc = crc32(block, crc); });
  return crc;
}

void File::write(std::uint64_t offset, std::span<const std::byte> bytes) const {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t put = ::pwrite(descriptor_, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (put < 0 && errno != EINTR) fail_with_errno("write", path_);
    if (put > 0) done += static_cast<std::size_t>(put);
  }
}

void File::resize(std::uint64_t bytes) const {
  if (::ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0) fail_with_errno("resize", path_);
}

void File::sync() const {
  if (!io::make_durable(descriptor_)) fail_with_errno("write", path_);
}

}  // namespace waste::container
