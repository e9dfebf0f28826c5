#include "io/reader.hpp"

#ifdef WASTE_HAVE_URING

#include <liburing.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <cerrno>
#include <mutex>
#include <thread>
#include <utility>

#include "io/system.hpp"
#include "io/threads.hpp"

namespace waste::io {
namespace {

/// `result` is minus an errno value if it is negative.
void require_uring(int result) {
  if (result >= 0) return;
  throw Error(ErrorCode::unsupported, "io_uring is unavailable: " + describe_errno(-result));
}

/// The kernel's queues. Used by one thread at a time.
class Uring {
 public:
  explicit Uring(std::size_t depth) { require_uring(io_uring_queue_init(static_cast<unsigned>(depth), &ring_, 0)); }
  Uring(const Uring&) = delete;
  Uring& operator=(const Uring&) = delete;
  ~Uring() { io_uring_queue_exit(&ring_); }

  /// Proves that reads work by one from `event`, which must be signalled, then has completions signal it.
  void probe_and_attach(int event) {
    io_uring_prep_read(io_uring_get_sqe(&ring_), event, &probed_, sizeof probed_, 0);
    require_uring(io_uring_submit(&ring_));
    io_uring_cqe* completion = nullptr;
    int result = -EINTR;
    while (result == -EINTR) result = io_uring_wait_cqe(&ring_, &completion);
    require_uring(result);
    require_uring(completion->res);
    io_uring_cqe_seen(&ring_, completion);
    require_uring(io_uring_register_eventfd(&ring_, event));
  }

  /// Starts an attempt at the rest of a read. False if the kernel would not take it, for want of memory say.
  bool submit(Read& read) {
    constexpr std::size_t largest_read = std::size_t{1} << 30;
    io_uring_sqe* entry = io_uring_get_sqe(&ring_);
    if (entry == nullptr) return false;
    io_uring_prep_read(entry, read.source->descriptor(), read.rest().data(),
                       static_cast<unsigned>(std::min(read.rest().size(), largest_read)), read.rest_offset());
    io_uring_sqe_set_data(entry, &read);
    io_uring_submit(&ring_);
    if (io_uring_sq_ready(&ring_) == 0) return true;
    // An entry cannot be taken back, only made harmless.
    io_uring_prep_nop(entry);
    io_uring_sqe_set_data(entry, nullptr);
    return false;
  }

  /// The read and result of a finished attempt, or null.
  std::pair<Read*, int> reap() {
    io_uring_cqe* completion = nullptr;
    while (io_uring_peek_cqe(&ring_, &completion) == 0) {
      const std::pair attempt{static_cast<Read*>(io_uring_cqe_get_data(completion)), completion->res};
      io_uring_cqe_seen(&ring_, completion);
      if (attempt.first != nullptr) return attempt;
    }
    return {};
  }

 private:
  io_uring ring_{};
  std::uint64_t probed_ = 0;
};

/// One thread submits and reaps, since submitting pins the buffer's pages and is too slow for a compute thread.
/// One eventfd wakes it for both.
class UringReader final : public Reader {
 public:
  explicit UringReader(std::size_t depth) : ring_(depth), depth_(depth) {
    event_descriptor_ = eventfd(1, EFD_CLOEXEC);
    require_uring(event_descriptor_ < 0 ? -errno : 0);
    event_.assign(event_descriptor_);
    ring_.probe_and_attach(event_descriptor_);
    await_event();
    thread_ = start_thread([this] {
      favour_wakeups();
      context_.run();
    });
  }

  ~UringReader() override {
    context_.stop();
    thread_.join();
  }

  std::string_view name() const override { return "uring"; }

 private:
  void start(Read& read) noexcept override {
    read.next = nullptr;
    {
      const std::lock_guard lock(mutex_);
      (first_ == nullptr ? first_ : last_->next) = &read;
      last_ = &read;
    }
    if (!context_.get_executor().running_in_this_thread()) eventfd_write(event_descriptor_, 1);
  }

  Read* take_waiting() {
    const std::lock_guard lock(mutex_);
    return first_ == nullptr ? nullptr : std::exchange(first_, first_->next);
  }

  void await_event() {
    event_.async_read_some(asio::buffer(&event_count_, sizeof event_count_), [this](std::error_code, std::size_t) {
      while (reap_one() || submit_one()) {
      }
      await_event();
    });
  }

  bool reap_one() {
    const auto [read, result] = ring_.reap();
    if (read == nullptr) return false;
    --in_kernel_;
    if (read->advance(result)) {
      read->handler->complete(*read);
    } else {
      attempt(*read);
    }
    return true;
  }

  bool submit_one() {
    Read* read = in_kernel_ < depth_ ? take_waiting() : nullptr;
    if (read != nullptr) attempt(*read);
    return read != nullptr;
  }

  void attempt(Read& read) {
    // What the kernel would not do without blocking is done here.
    if (!read.cancel_requested && read.deferrals == 0 && ring_.submit(read)) {
      ++in_kernel_;
      return;
    }
    read.finish_blocking();
    read.handler->complete(read);
  }

  Uring ring_;
  std::size_t depth_;
  std::size_t in_kernel_ = 0;
  std::uint64_t event_count_ = 0;
  int event_descriptor_ = -1;
  asio::io_context context_{1};
  asio::posix::stream_descriptor event_{context_};

  std::mutex mutex_;  // guards the list of waiting reads
  Read* first_ = nullptr;
  Read* last_ = nullptr;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Reader> make_uring_reader(std::size_t depth) { return std::make_unique<UringReader>(depth); }

}  // namespace waste::io

#else

std::unique_ptr<waste::io::Reader> waste::io::make_uring_reader(std::size_t) {
  throw Error(ErrorCode::unsupported, "io_uring is unavailable: this build has no liburing");
}

#endif
