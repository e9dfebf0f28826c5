#include "io/file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <memory>
#include <system_error>
#include <vector>

#include "io/memory.hpp"
#include "io/reader.hpp"
#include "io/system.hpp"

namespace waste::io {

namespace {

/// The time of the last change to the inode, which unlike the time of modification no program can set back.
std::int64_t changed_ns(const struct stat& status) {
#ifdef __APPLE__
  const timespec& time = status.st_ctimespec;
#else
  const timespec& time = status.st_ctim;
#endif
  return std::int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

Error Source::read_error(int error_number, std::uint64_t end_offset) const {
  if (error_number != 0) return Error::from_errno("read", name(), error_number);
  return {ErrorCode::bad_file, fmt::format("{} ends before byte {}; the file is cut short", name(), end_offset)};
}

File::File(std::filesystem::path path, Access access) : path_(std::move(path)), updating_(access == Access::update) {
  // Without O_NONBLOCK, opening a named pipe would hang before it could be refused.
  descriptor_ = ::open(path_.c_str(), (updating_ ? O_RDWR | O_CREAT : O_RDONLY) | O_CLOEXEC | O_NONBLOCK, 0666);
  if (descriptor_ < 0) throw Error::from_errno("open", name(), errno);
  try {
    struct stat status = {};
    if (fstat(descriptor_, &status) != 0 || fcntl(descriptor_, F_SETFL, 0) != 0) {
      throw Error::from_errno("open", name(), errno);
    }
    if (!S_ISREG(status.st_mode)) throw Error(ErrorCode::io, name() + " is not a regular file");
    size_ = static_cast<std::uint64_t>(status.st_size);
    // File times are as coarse as 2 s, so a second write soon after the first could leave no trace.
    const auto settled = std::chrono::system_clock::now().time_since_epoch() - std::chrono::seconds(2);
    if (std::chrono::nanoseconds(changed_ns(status)) < settled) changed_ns_ = changed_ns(status);
    direct_ = access == Access::direct && try_direct();
  } catch (...) {
    ::close(descriptor_);
    throw;
  }
}

File::~File() { ::close(descriptor_); }

bool File::may_have_changed() const {
  struct stat status = {};
  return fstat(descriptor_, &status) != 0 || changed_ns(status) != changed_ns_ ||
         static_cast<std::uint64_t>(status.st_size) != size_;
}

std::uint64_t File::size() const {
  if (!updating_) return size_;
  struct stat status = {};
  if (fstat(descriptor_, &status) != 0) throw Error::from_errno("read", path_.native(), errno);
  return static_cast<std::uint64_t>(status.st_size);
}

// Some filesystems accept the flag and then refuse every read.
bool File::try_direct() {
  if (!set_direct_io(descriptor_, true)) return false;
  const Memory block(block_bytes);
  if (read_some(0, block.bytes()) >= 0) return true;
  set_direct_io(descriptor_, false);
  return false;
}

std::int64_t File::read_some(std::uint64_t offset, std::span<std::byte> buffer) const noexcept {
  constexpr std::size_t largest_read = std::size_t{1} << 30;  // macOS refuses 2 GiB
  const auto result =
      ::pread(descriptor_, buffer.data(), std::min(buffer.size(), largest_read), static_cast<off_t>(offset));
  return result < 0 ? -errno : result;
}

void File::read_at_least(std::uint64_t offset, std::span<std::byte> buffer, std::size_t needed_bytes) const {
  Read read{.source = this, .offset = offset, .buffer = buffer, .needed_bytes = needed_bytes};
  read.finish_blocking();
  if (read.status != Read::Status::ok) throw read_error(read.error_number, offset + needed_bytes);
}

void File::read(std::uint64_t offset, std::span<std::byte> buffer) const {
  const bool aligned = offset % block_bytes == 0 && reinterpret_cast<std::uintptr_t>(buffer.data()) % block_bytes == 0;
  const std::size_t in_place = !direct_ ? buffer.size() : aligned ? round_down(buffer.size(), block_bytes) : 0;
  if (in_place > 0) read_at_least(offset, buffer.first(in_place), in_place);
  if (in_place == buffer.size()) return;

  const Memory bounce(std::size_t{1} << 20);
  for (std::size_t done = in_place; done < buffer.size();) {
    const std::size_t skip = (offset + done) % block_bytes;
    const std::size_t count = std::min(buffer.size() - done, bounce.size() - skip);
    read_at_least(offset + done - skip, bounce.bytes().first(round_up(skip + count, block_bytes)), skip + count);
    std::memcpy(buffer.data() + done, bounce.data() + skip, count);
    done += count;
  }
}

void File::scan(std::uint64_t offset, std::uint64_t count, const std::stop_token& stop,
                const std::function<void(std::span<const std::byte>)>& on_block) const {
  std::vector<std::byte> buffer(std::min(count, std::uint64_t{1} << 20));
  for (std::uint64_t done = 0; done < count; done += buffer.size()) {
    if (stop.stop_requested()) throw waste::Error(ErrorCode::cancelled, "stopped while reading " + name());
    const auto block = std::span(buffer).first(std::min<std::uint64_t>(buffer.size(), count - done));
    read(offset + done, block);
    on_block(block);
  }
}

void File::write(std::uint64_t offset, std::span<const std::byte> bytes) const {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t put = ::pwrite(descriptor_, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (put < 0 && errno != EINTR) throw Error::from_errno("write", path_.native(), errno);
    if (put > 0) done += static_cast<std::size_t>(put);
  }
}

void File::resize(std::uint64_t bytes) const {
  if (::ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0)
    throw Error::from_errno("resize", path_.native(), errno);
}

void File::sync() const {
  if (!make_durable(descriptor_)) throw Error::from_errno("write", path_.native(), errno);
}

std::optional<std::string> read_whole(const std::filesystem::path& path, std::uint64_t limit_bytes) {
  const auto close_file = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close_file)> file(std::fopen(path.c_str(), "rb"));
  if (!file) throw Error::from_errno("open", path.native(), errno);

  std::string bytes;
  std::error_code not_regular;
  if (const auto size = std::filesystem::file_size(path, not_regular); !not_regular) {
    if (size > limit_bytes) return std::nullopt;
    bytes.reserve(size);
  }
  std::array<char, 16384> block{};
  while (const std::size_t got = std::fread(block.data(), 1, block.size(), file.get())) {
    bytes.append(block.data(), got);
    if (bytes.size() > limit_bytes) return std::nullopt;
  }
  if (std::ferror(file.get()) != 0) throw Error::from_errno("read", path.native(), errno);
  return bytes;
}

}  // namespace waste::io
