#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "io/error.hpp"
#include "kernels/rounding.hpp"

namespace waste::io {

/// What direct I/O needs of an offset, a length and a buffer's address.
inline constexpr std::size_t block_bytes = 4096;

/// Bytes that a Reader can read: a file, or a stand-in for one. Thread-safe.
class Source {
 public:
  virtual ~Source() = default;

  /// For messages.
  virtual std::string name() const = 0;
  virtual std::uint64_t size() const = 0;
  /// One blocking attempt, like pread: the bytes read, 0 at the end, or minus an errno value.
  virtual std::int64_t read_some(std::uint64_t offset, std::span<std::byte> buffer) const noexcept = 0;
  /// Whether reads bypass the page cache, and so must be aligned to block_bytes.
  virtual bool direct() const { return false; }
  /// −1 if there is none, which rules out the io_uring back end.
  virtual int descriptor() const { return -1; }

  /// The error for a read that failed with an errno value or, given 0, met the end before `end_offset`.
  Error read_error(int error_number, std::uint64_t end_offset) const;
};

/// A regular file, open for reading.
class File final : public Source {
 public:
  enum class Access { buffered, direct };

  /// Direct access is tried with a real read and falls back to buffered; direct() tells which it is. Throws Error.
  explicit File(std::filesystem::path path, Access access = Access::buffered);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() override;

  std::string name() const override { return path_.string(); }
  /// As it was when opened.
  std::uint64_t size() const override { return size_; }
  std::int64_t read_some(std::uint64_t offset, std::span<std::byte> buffer) const noexcept override;
  bool direct() const override { return direct_; }
  int descriptor() const override { return descriptor_; }

  /// Whether the file has been written to since it was opened.
  bool was_modified() const;

  /// Fills `buffer` or throws Error. Blocks. Any alignment: direct access goes through a bounce buffer of up to 1 MiB
  /// where it must.
  void read_exact(std::uint64_t offset, std::span<std::byte> buffer) const;

 private:
  bool try_direct();
  void read_at_least(std::uint64_t offset, std::span<std::byte> buffer, std::size_t needed_bytes) const;

  std::filesystem::path path_;
  int descriptor_ = -1;
  std::uint64_t size_ = 0;
  std::int64_t modified_ns_ = 0;
  bool direct_ = false;
};

}  // namespace waste::io
