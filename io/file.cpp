#include "io/file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <system_error>
#include <vector>

#include "io/descriptor.hpp"
#include "io/memory.hpp"
#include "io/reader.hpp"
#include "io/system.hpp"

namespace waste::io {

std::uint64_t Source::next_serial() {
  static std::atomic<std::uint64_t> count = 0;
  return ++count;
}

Error Source::read_error(int error_number, std::uint64_t end_offset) const {
  if (error_number != 0) return Error::from_errno("read", name(), error_number);
  return {ErrorCode::bad_file, fmt::format("{} ends before byte {}; the file is cut short", name(), end_offset)};
}

File::File(std::filesystem::path path, Access access) : path_(std::move(path)), updating_(access == Access::update) {
  descriptor_ = open_descriptor(path_, updating_ ? Opening::update : Opening::read);
  if (descriptor_ < 0) throw Error::from_errno("open", name(), errno);
  try {
    const std::optional<FileStatus> status = descriptor_status(descriptor_);
    if (!status) throw Error::from_errno("open", name(), errno);
    if (status->kind != FileStatus::Kind::regular) throw Error(ErrorCode::io, name() + " is not a regular file");
    size_ = status->size;
    // File times are as coarse as 2 s, so a second write soon after the first could leave no trace.
    const auto settled = std::chrono::system_clock::now().time_since_epoch() - std::chrono::seconds(2);
    if (std::chrono::nanoseconds(status->changed_ns) < settled) changed_ns_ = status->changed_ns;
    direct_ = access == Access::direct && try_direct();
  } catch (...) {
    close_descriptor(descriptor_);
    throw;
  }
}

File::~File() { close_descriptor(descriptor_); }

bool File::may_have_changed() const {
  const std::optional<FileStatus> status = descriptor_status(descriptor_);
  return !status || status->changed_ns != changed_ns_ || status->size != size_;
}

std::uint64_t File::size() const {
  if (!updating_) return size_;
  const std::optional<FileStatus> status = descriptor_status(descriptor_);
  if (!status) throw Error::from_errno("read", name(), errno);
  return status->size;
}

// Some filesystems accept the flag and then refuse every read.
bool File::try_direct() {
  if (!switch_direct_io(descriptor_, true)) return false;
  const Memory block(block_bytes);
  if (read_some(0, block.bytes()) >= 0) return true;
  switch_direct_io(descriptor_, false);
  return false;
}

std::int64_t File::read_some(std::uint64_t offset, std::span<std::byte> buffer) const noexcept {
  return read_at(descriptor_, offset, buffer, direct_);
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
    const std::int64_t put = write_at(descriptor_, offset + done, bytes.subspan(done));
    if (put < 0 && put != -EINTR) throw Error::from_errno("write", name(), static_cast<int>(-put));
    if (put > 0) done += static_cast<std::size_t>(put);
  }
}

void File::resize(std::uint64_t bytes) const {
  if (!set_size(descriptor_, bytes)) throw Error::from_errno("resize", name(), errno);
}

void File::sync() const {
  if (!make_durable(descriptor_)) throw Error::from_errno("write", name(), errno);
}

std::optional<std::string> read_whole(const std::filesystem::path& path, std::uint64_t limit_bytes) {
  struct Stream {
    int descriptor;
    ~Stream() { close_descriptor(descriptor); }
  };
  const Stream stream{open_descriptor(path, Opening::read_stream)};
  if (stream.descriptor < 0) throw Error::from_errno("open", path.string(), errno);

  std::string bytes;
  std::error_code not_regular;
  if (const auto size = std::filesystem::file_size(path, not_regular); !not_regular) {
    if (size > limit_bytes) return std::nullopt;
    bytes.reserve(size);
  }
  std::array<char, 16384> block{};
  while (const std::int64_t got = read_next(stream.descriptor, block)) {
    if (got == -EINTR) continue;
    if (got < 0) throw Error::from_errno("read", path.string(), static_cast<int>(-got));
    bytes.append(block.data(), static_cast<std::size_t>(got));
    if (bytes.size() > limit_bytes) return std::nullopt;
  }
  return bytes;
}

}  // namespace waste::io
