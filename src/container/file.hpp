#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <stop_token>

namespace waste::container {

/// A regular file read and written by position, from any number of threads. Every failure throws, naming it.
class File {
 public:
  enum class Mode {
    read,
    update,  ///< read and write; created if missing, and never emptied
  };

  explicit File(std::filesystem::path path, Mode mode = Mode::read);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  const std::filesystem::path& path() const { return path_; }
  std::uint64_t size() const;
  /// Fills `bytes`; meeting the end of the file first is an error.
  void read(std::uint64_t offset, std::span<std::byte> bytes) const;
  /// Reads a range in blocks of 1 MiB, the last perhaps shorter. Throws if stopped.
  void scan(std::uint64_t offset, std::uint64_t count, const std::stop_token& stop,
            const std::function<void(std::span<const std::byte>)>& on_block) const;
  /// The CRC-32 of a range.
  std::uint32_t checksum(std::uint64_t offset, std::uint64_t count, const std::stop_token& stop = {}) const;

  void write(std::uint64_t offset, std::span<const std::byte> bytes) const;
  void resize(std::uint64_t bytes) const;
  void sync() const;

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
};

}  // namespace waste::container
