#ifdef _WIN32

#include <algorithm>
#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/windows/basic_random_access_handle.hpp>
#include <cerrno>
#include <map>
#include <thread>

#include "io/platform/windows/win32.hpp"
#include "io/reader.hpp"
#include "io/system.hpp"
#include "io/threads.hpp"

namespace waste::io {
namespace {

/// One thread submits and reaps, since submitting pins the buffer's pages and is too slow for a compute thread.
class OverlappedReader final : public Reader {
 public:
  OverlappedReader()
      : thread_(start_thread([this] {
          favour_wakeups();
          port_.run();
        })) {}

  ~OverlappedReader() override {
    work_.reset();
    thread_.join();
  }

  std::string_view name() const override { return "overlapped"; }

 private:
  using PortFile = asio::windows::basic_random_access_handle<asio::io_context::executor_type>;

  void start(Read& read) noexcept override {
    asio::post(port_, [this, &read] { attempt(read); });
  }

  /// A handle serves one port for good, so each reader opens its own. It is closed if the source has no file.
  PortFile& file_of(const Source& source) {
    const auto [entry, is_new] = files_.try_emplace(source.serial(), port_.get_executor());
    if (!is_new) return entry->second;
    HANDLE handle = windows::reopen_for_reads(source.descriptor(), source.direct()).release();
    if (std::error_code refused; handle != nullptr && entry->second.assign(handle, refused)) CloseHandle(handle);
    return entry->second;
  }

  void attempt(Read& read) {
    PortFile& file = file_of(*read.source);
    // What the port cannot do, or not just now, is done here.
    if (read.cancel_requested || read.deferrals > 0 || !file.is_open()) {
      read.finish_blocking();
      return read.handler->complete(read);
    }
    if (read.source->direct() && !windows::is_aligned(read.rest_offset(), read.rest())) return settle(read, -EINVAL);
    const auto buffer = asio::buffer(read.rest().data(), std::min(read.rest().size(), windows::largest_transfer));
    file.async_read_some_at(read.rest_offset(), buffer, [this, &read](std::error_code error, std::size_t bytes) {
      const bool failed = error && error != asio::error::eof;
      settle(read, failed ? -windows::errno_of(static_cast<DWORD>(error.value())) : static_cast<std::int64_t>(bytes));
    });
  }

  void settle(Read& read, std::int64_t result) { read.advance(result) ? read.handler->complete(read) : attempt(read); }

  asio::io_context port_{1};
  asio::executor_work_guard<asio::io_context::executor_type> work_{port_.get_executor()};
  std::map<std::uint64_t, PortFile> files_;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Reader> make_system_reader(std::size_t /*depth*/) { return std::make_unique<OverlappedReader>(); }

}  // namespace waste::io

#endif
