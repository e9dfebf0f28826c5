#include <asio/post.hpp>
#include <asio/thread_pool.hpp>

#include "io/reader.hpp"
#include "io/system.hpp"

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
    [[maybe_unused]] thread_local const bool favoured = (favour_wakeups(), true);
    read->finish_blocking();
    read->handler->complete(*read);
  }
};

class ThreadReader final : public Reader {
 public:
  explicit ThreadReader(std::size_t threads) : pool_(threads) {}
  ~ThreadReader() override { pool_.join(); }

  std::string_view name() const override { return "threads"; }

 private:
  void start(Read& read) noexcept override { asio::post(pool_, BlockingRead{&read}); }

  asio::thread_pool pool_;
};

}  // namespace

std::unique_ptr<Reader> make_thread_reader(std::size_t threads) { return std::make_unique<ThreadReader>(threads); }

}  // namespace waste::io
