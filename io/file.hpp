#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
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

  /// No other source of this process has had it, which cannot be said of an address or a descriptor.
  std::uint64_t serial() const { return serial_; }
  /// The error for a read that failed with an errno value or, given 0, met the end before `end_offset`.
  Error read_error(int error_number, std::uint64_t end_offset) const;

 private:
  static std::uint64_t next_serial();

  std::uint64_t serial_ = next_serial();
};

/// A regular file, read and written by position from any number of threads. Every failure throws Error, naming it.
class File final : public Source {
 public:
  enum class Access {
    buffered,
    direct,
    update,  ///< buffered, and for writing too; created if missing, and never emptied
  };

  /// Direct access is tried with a real read and falls back to buffered; direct() tells which it is.
  explicit File(std::filesystem::path path, Access access = Access::buffered);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() override;

  std::string name() const override { return path_.string(); }
  const std::filesystem::path& path() const { return path_; }
  /// As it was when opened, unless that was for update.
  std::uint64_t size() const override;
  std::int64_t read_some(std::uint64_t offset, std::span<std::byte> buffer) const noexcept override;
  bool direct() const override { return direct_; }
  int descriptor() const override { return descriptor_; }

  /// False only if the file is known not to have been written to since it was opened.
  bool may_have_changed() const;

  /// Fills `buffer`; meeting the end of the file first is an error. Any alignment: direct access goes through a bounce
  /// buffer of up to 1 MiB where it must.
  void read(std::uint64_t offset, std::span<std::byte> buffer) const;
  /// Reads a range in blocks of 1 MiB, the last perhaps shorter. Throws ErrorCode::cancelled if stopped.
  void scan(std::uint64_t offset, std::uint64_t count, const std::stop_token& stop,
            const std::function<void(std::span<const std::byte>)>& on_block) const;

  void write(std::uint64_t offset, std::span<const std::byte> bytes) const;
  void resize(std::uint64_t bytes) const;
  void sync() const;

 private:
  bool try_direct();
  void read_at_least(std::uint64_t offset, std::span<std::byte> buffer, std::size_t needed_bytes) const;

  std::filesystem::path path_;
  int descriptor_ = -1;
  std::uint64_t size_ = 0;
  std::int64_t changed_ns_ = -1;  ///< −1 if it was too recent to rely on
  bool direct_ = false;
  bool updating_;
};

/// A whole file or pipe, or nothing if it holds more than `limit_bytes`. Throws Error.
std::optional<std::string> read_whole(const std::filesystem::path& path, std::uint64_t limit_bytes);

}  // namespace waste::io
