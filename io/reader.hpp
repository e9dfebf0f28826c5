#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "io/file.hpp"

namespace waste::io {

struct Read;

/// The most reads that a caller should have outstanding.
inline constexpr std::size_t max_depth = 1024;

class ReadHandler {
 public:
  /// Called once for each submit(), on a thread of the reader and with none of its locks held. May submit.
  virtual void complete(Read& read) noexcept = 0;

 protected:
  ~ReadHandler() = default;
};

/// One read. The caller owns it, and keeps it, its source and its buffer alive until the handler is called.
struct Read {
  enum class Status { ok, failed, truncated, cancelled };

  const Source* source = nullptr;
  std::uint64_t offset = 0;
  std::span<std::byte> buffer;
  std::size_t needed_bytes = 0;  ///< the file may end after this much of the buffer
  ReadHandler* handler = nullptr;

  Status status = Status::ok;
  int error_number = 0;  ///< of a failed read, else 0

  // The rest belongs to the reader, which therefore allocates nothing per read.
  std::size_t done_bytes = 0;
  unsigned deferrals = 0;  ///< attempts that ended in EAGAIN
  std::atomic<bool> cancel_requested = false;
  Read* next = nullptr;
  alignas(std::max_align_t) std::byte operation[128] = {};

  std::uint64_t rest_offset() const { return offset + done_bytes; }
  std::span<std::byte> rest() const { return buffer.subspan(done_bytes); }
  /// Accounts for an attempt at rest(), given the result that Source::read_some() would have. Returns whether the
  /// read is over and its status set; a short, interrupted or deferred one needs another attempt.
  bool advance(std::int64_t result);
  /// Makes attempts on the calling thread until the read is over.
  void finish_blocking();
};

/// Asynchronous reads. Thread-safe. Every read must have completed before the reader is destroyed.
class Reader {
 public:
  virtual ~Reader() = default;

  virtual std::string_view name() const = 0;

  /// Returns at once, and never calls the handler itself.
  void submit(Read& read) noexcept {
    read.done_bytes = 0;
    read.deferrals = 0;
    read.cancel_requested = false;
    start(read);
  }

  /// A read that has not reached the device ends as cancelled; any other runs on. The handler is called either way.
  virtual void cancel(Read& read) noexcept { read.cancel_requested = true; }

 private:
  virtual void start(Read& read) noexcept = 0;
};

/// Blocking reads on an Asio thread pool: works everywhere, and with any Source.
std::unique_ptr<Reader> make_thread_reader(std::size_t threads);

/// io_uring, with up to `depth` reads in the kernel. Throws Error if this build lacks it or a trial read fails.
std::unique_ptr<Reader> make_uring_reader(std::size_t depth);

/// io_uring on Linux, which throws as above, and overlapped reads on a completion port on Windows. Null on macOS.
std::unique_ptr<Reader> make_system_reader(std::size_t depth);

/// Makes `reader` behave as a disk of the given speed: reads take their turns, and idle time earns no credit.
std::unique_ptr<Reader> limit_rate(std::shared_ptr<Reader> reader, std::uint64_t bytes_per_s);

}  // namespace waste::io
