#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace waste {

/// A whole file or pipe. Throws, naming it, if it cannot be read or holds more than `limit_bytes`.
std::string read_file(const std::filesystem::path& path, std::uint64_t limit_bytes);

/// Whether `name` stays inside the directory that it is joined to. Symbolic links there are the user's own business.
bool is_bare_name(std::string_view name);

/// Where the user's settings and caches for waste-pipe belong, by the XDG rules. Not created.
std::filesystem::path user_config_dir();
std::filesystem::path user_cache_dir();

/// Makes the creations, renames and deletions in a directory durable.
void sync_directory(const std::filesystem::path& directory);

/// Writes a file under a temporary name. Until commit() returns, a crash or an error leaves the old file as it was.
class AtomicFile {
 public:
  enum class Readers { anyone, owner };

  explicit AtomicFile(std::filesystem::path path, Readers readers = Readers::anyone);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

void write_file_atomically(const std::filesystem::path& path, std::string_view bytes);

}  // namespace waste
