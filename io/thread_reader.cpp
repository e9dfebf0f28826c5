#include <asio/post.hpp>
#include <asio/thread_pool.hpp>
#include <vector>

#include "io/reader.hpp"
#include "io/system.hpp"
#include "io/threads.hpp"

namespace waste::io {
namespace {

/// Lets Asio keep a queued operation inside its Read.
template <class T>
struct InsideRead {
  using value_type = T;
  Read* read;

  explicit InsideRead(Read* owner) : read(owner) {}
  template <class U>
  InsideRead(const InsideRead<U>& other) : read(other.read) {}

  T* allocate(std::size_t) {
    static_assert(sizeof(T) <= sizeof(Read::operation));
    return reinterpret_cast<T*>(read->operation);
  }
  void deallocate(T*, std::size_t) {}
  bool operator==(const InsideRead&) const = default;
};

struct BlockingRead {
  using allocator_type = InsideRead<void>;
  Read* read;

  allocator_type get_allocator() const noexcept { return allocator_type(read); }
  void operator()() const {
    read->finish_blocking();
    read->handler->complete(*read);
  }
};

/// Starts its own threads: if asio::thread_pool is refused one, it waits for ever for those that it has started.
class ThreadReader final : public Reader {
 public:
  explicit ThreadReader(std::size_t threads) {
    threads_.reserve(threads);
    try {
      while (threads_.size() < threads) {
        threads_.push_back(start_thread([this] {
          favour_wakeups();
          pool_.attach();
        }));
      }
    } catch (...) {
      stop();
      throw;
    }
  }
  ~ThreadReader() override { stop(); }

  std::string_view name() const override { return "threads"; }

 private:
  void start(Read& read) noexcept override { asio::post(pool_, BlockingRead{&read}); }

  void stop() {
    pool_.stop();
    for (std::thread& thread : threads_) thread.join();
  }

  asio::thread_pool pool_{0};
  std::vector<std::thread> threads_;
};

}  // namespace

std::unique_ptr<Reader> make_thread_reader(std::size_t threads) { return std::make_unique<ThreadReader>(threads); }

}  // namespace waste::io
