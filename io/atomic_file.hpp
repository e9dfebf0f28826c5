#pragma once
// Writes that survive a crash whole or not at all. Every failure throws Error, naming the file.

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>

namespace waste::io {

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

}  // namespace waste::io
