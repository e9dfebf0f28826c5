#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <chrono>
#include <future>
#include <stop_token>
#include <tuple>

#include "support/sizes.hpp"

namespace waste::server {

namespace net = boost::asio;
namespace beast = boost::beast;
using NetError = boost::system::error_code;

/// A client's stream, for a thread that wants to block on it. Beast applies timeouts only to asynchronous operations,
/// so they run on the server's one event loop while that thread waits.
class Connection {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr std::uint32_t max_header_bytes = 32 * kib;

  Connection(net::ip::tcp::socket socket, std::stop_token stop) : stream_(std::move(socket)), stop_(std::move(stop)) {
    NetError ignored;  // a socket that is broken already fails its first read
    std::ignore = stream_.socket().non_blocking(true, ignored);
    std::ignore = stream_.socket().set_option(net::ip::tcp::no_delay(true), ignored);
  }

  /// Calls `start(stream, handler)` on the loop, and returns what the operation that it starts ends with.
  template <class Start>
  NetError await(Clock::time_point deadline, const Start& start) {
    Completion completion;
    std::future<NetError> result = completion.promise.get_future();
    net::post(stream_.get_executor(), [this, deadline, &start, completion = std::move(completion)]() mutable {
      stream_.expires_at(deadline);
      start(stream_, std::move(completion));
    });
    return result.get();
  }

  net::ip::tcp::socket& socket() { return stream_.socket(); }
  /// Bytes received and not yet parsed.
  beast::flat_buffer& unread() { return unread_; }
  bool stopping() const { return stop_.stop_requested(); }

  /// As await(), but an operation that only waits for a request is cut short when the server stops.
  template <class Start>
  NetError await_request(Clock::time_point deadline, const Start& start) {
    return await(deadline, [&](beast::tcp_stream& stream, Completion done) {
      done.idle = &idle_;
      idle_ = true;
      if (stopping()) stream.close();
      start(stream, std::move(done));
    });
  }
  /// Only on the loop.
  void close_if_idle() {
    if (idle_) stream_.close();
  }

  /// Does not block. The end of the stream shows only after what was sent before it, so that is taken in, up to a
  /// limit.
  bool closed_by_client() {
    if (unread_.size() >= max_header_bytes) return false;
    NetError error;
    unread_.commit(stream_.socket().read_some(unread_.prepare(block_bytes), error));
    return error && error != net::error::would_block;
  }

  /// Closing with bytes still arriving resets the connection, and the client may lose the reply. So they are discarded
  /// until the client closes or time runs out.
  void linger() {
    NetError error;
    std::ignore = stream_.socket().shutdown(net::socket_base::shutdown_send, error);
    unread_.clear();
    const auto deadline = Clock::now() + std::chrono::seconds(2);
    while (!error) {
      error = await(deadline, [this](auto& stream, auto done) {
        stream.async_read_some(unread_.prepare(block_bytes), std::move(done));
      });
    }
  }

  /// What to read at once.
  static constexpr std::size_t block_bytes = 16 * kib;

 private:
  struct Completion {
    std::promise<NetError> promise;
    bool* idle = nullptr;

    void operator()(NetError error, std::size_t /*bytes*/) {
      if (idle != nullptr) *idle = false;
      promise.set_value(error);
    }
  };

  beast::tcp_stream stream_;
  beast::flat_buffer unread_{std::size_t{2} * max_header_bytes};
  std::stop_token stop_;
  bool idle_ = false;  ///< the loop's alone
};

}  // namespace waste::server
