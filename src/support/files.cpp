#include "support/files.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <utf8proc.h>

#include <algorithm>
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

[[noreturn]] void fail_with_errno(std::string_view action, const std::filesystem::path& path) {
  const std::string cause = std::generic_category().message(errno);
  fail(ErrorCode::io, "cannot {} {}: {}", action, path.string(), cause);
}

std::string utf16_to_utf8(std::string_view bytes, bool big_endian, std::string_view source) {
  if (bytes.size() % 2 != 0) fail(ErrorCode::bad_file, "{} is UTF-16 text that ends inside a character", source);
  const auto unit = [&](std::size_t at) {
    const auto high = static_cast<unsigned char>(bytes[at + (big_endian ? 0 : 1)]);
    return high << 8 | static_cast<unsigned char>(bytes[at + (big_endian ? 1 : 0)]);
  };
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    int point = unit(at);
    if ((point & 0xFC00) == 0xD800 && at + 2 < bytes.size() && (unit(at + 2) & 0xFC00) == 0xDC00) {
      at += 2;
      point = 0x10000 + ((point & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    if (point == 0 || !utf8proc_codepoint_valid(point)) {
      fail(ErrorCode::bad_file, "{} is not valid UTF-16 text; save it as UTF-8", source);
    }
    std::array<utf8proc_uint8_t, 4> encoded{};
    text.append(encoded.begin(), encoded.begin() + utf8proc_encode_char(point, encoded.data()));
  }
  return text;
}

void require_utf8(std::string_view text, std::string_view source) {
  for (std::size_t at = 0; at < text.size();) {
    utf8proc_int32_t point = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data() + at),
                                         static_cast<utf8proc_ssize_t>(text.size() - at), &point);
    if (length < 0) {
      const auto line = 1 + std::ranges::count(text.substr(0, at), '\n');
      fail(ErrorCode::bad_file, "{} is not UTF-8 or UTF-16 text (line {}); save it as UTF-8", source, line);
    }
    at += static_cast<std::size_t>(length);
  }
}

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

std::string decode_text(std::string bytes, std::string_view source) {
  const std::string_view view = bytes;
  if (view.starts_with("\xFF\xFE") || view.starts_with("\xFE\xFF")) {
    bytes = utf16_to_utf8(view.substr(2), view[0] == '\xFE', source);
  } else if (view.size() >= 4 && (view[0] == 0) != (view[1] == 0) && (view[0] == 0) == (view[2] == 0) &&
             (view[1] == 0) == (view[3] == 0)) {
    bytes = utf16_to_utf8(view, view[0] == 0, source);  // no mark, but every other byte is zero
  } else {
    require_utf8(view, source);
    if (view.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  }
  std::size_t kept = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    if (bytes[at] != '\r' || bytes[at + 1] != '\n') bytes[kept++] = bytes[at];
  }
  bytes.resize(kept);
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
