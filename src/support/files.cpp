#include "support/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <random>
#include <system_error>

#include "io/system.hpp"
#include "support/fail.hpp"
#include "support/sizes.hpp"

namespace waste {
namespace {

std::filesystem::path xdg_dir(const char* variable, const char* in_home) {
  if (const char* dir = std::getenv(variable); dir != nullptr && *dir == '/') {
    return std::filesystem::path(dir) / "waste-pipe";
  }
  const char* home = std::getenv("HOME");
  if (home == nullptr || *home == '\0') fail(ErrorCode::io, "neither {} nor HOME is set", variable);
  return std::filesystem::path(home) / in_home / "waste-pipe";
}

}  // namespace

std::string read_file(const std::filesystem::path& path, std::uint64_t limit_bytes) {
  const auto close_file = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close_file)> file(std::fopen(path.c_str(), "rb"));
  if (!file) fail_with_errno("open", path);
  const auto require_within_limit = [&](std::uint64_t size) {
    if (size <= limit_bytes) return;
    fail(ErrorCode::bad_file, "{} is larger than the limit of {}", path.string(), format_size(limit_bytes));
  };

  std::string bytes;
  std::error_code not_regular;
  if (const auto size = std::filesystem::file_size(path, not_regular); !not_regular) {
    require_within_limit(size);
    bytes.reserve(size);
  }
  std::array<char, 16384> block{};
  while (const std::size_t got = std::fread(block.data(), 1, block.size(), file.get())) {
    bytes.append(block.data(), got);
    require_within_limit(bytes.size());
  }
  if (std::ferror(file.get()) != 0) fail_with_errno("read", path);
  return bytes;
}

bool is_bare_name(std::string_view name) {
  return !name.empty() && name != "." && name != ".." &&
         name.find_first_of(std::string_view("/\\\0", 3)) == std::string_view::npos;
}

std::filesystem::path user_config_dir() { return xdg_dir("XDG_CONFIG_HOME", ".config"); }
std::filesystem::path user_cache_dir() { return xdg_dir("XDG_CACHE_HOME", ".cache"); }

void sync_directory(const std::filesystem::path& directory) {
  const int descriptor = ::open(directory.empty() ? "." : directory.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_with_errno("open", directory);
  const int error = io::make_durable(descriptor) ? 0 : errno;
  ::close(descriptor);
  errno = error;
  if (error != 0 && error != EINVAL) fail_with_errno("sync", directory);  // EINVAL: the filesystem has no such thing
}

AtomicFile::AtomicFile(std::filesystem::path path, Readers readers)
    : path_(std::move(path)),
      temporary_(fmt::format("{}.{:08x}.tmp", path_.string(), std::random_device()())),
      descriptor_(::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                         readers == Readers::owner ? 0600 : 0666)) {
  if (descriptor_ < 0) fail_with_errno("write", path_);
}

AtomicFile::~AtomicFile() {
  ::close(descriptor_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_with_errno("write", path_);
    if (written > 0) bytes = bytes.subspan(static_cast<std::size_t>(written));
  }
}

void AtomicFile::commit() {
  if (!io::make_durable(descriptor_) || std::rename(temporary_.c_str(), path_.c_str()) != 0)
    fail_with_errno("write", path_);
  temporary_.clear();
  sync_directory(path_.parent_path());
}

void write_file_atomically(const std::filesystem::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(bytes)));
  file.commit();
}

}  // namespace waste
