#include "server/http/http.hpp"

#include <poll.h>

#include <array>
#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/connect_pair.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/write.hpp>
#include <chrono>
#include <list>
#include <sstream>
#include <thread>

#include "server/api_error.hpp"
#include "support/fail.hpp"
#include "support/sizes.hpp"

namespace waste::server {
namespace {

namespace net = boost::asio;
namespace http = boost::beast::http;
using net::ip::tcp;
using NetError = boost::system::error_code;
using Deadline = std::chrono::steady_clock::time_point;

constexpr std::uint32_t max_header_bytes = 32 * kib;
constexpr int header_timeout_s = 60;  // counted from the last reply, so it also ends an idle connection
constexpr int body_timeout_s = 120;
constexpr int write_timeout_s = 60;
constexpr int linger_timeout_s = 2;

Deadline in_seconds(int seconds) { return std::chrono::steady_clock::now() + std::chrono::seconds(seconds); }

/// False if the deadline passed, or `alarm` (a descriptor, or -1) became readable, with `descriptor` not ready.
/// Asio's blocking calls take no deadline.
bool await_ready(int descriptor, short events, Deadline deadline, int alarm = -1) {
  std::array<pollfd, 2> watched{{{descriptor, events, 0}, {alarm, POLLIN, 0}}};
  while (watched[0].revents == 0) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now()).count();
    if (left <= 0 || watched[1].revents != 0) return false;
    ::poll(watched.data(), watched.size(), static_cast<int>(left));
  }
  return true;
}

// Beast has a string_view of its own.
boost::beast::string_view beast_view(std::string_view text) { return {text.data(), text.size()}; }
std::string_view std_view(boost::beast::string_view text) { return {text.data(), text.size()}; }

/// A socket whose every wait has a deadline.
class Connection {
 public:
  explicit Connection(tcp::socket socket) : socket_(std::move(socket)) {
    socket_.non_blocking(true);
    socket_.set_option(tcp::no_delay(true));
  }

  /// Bytes received and not yet used.
  std::string unread;

  /// Appends at most `most` bytes to `bytes`.
  void receive(std::string& bytes, std::size_t most, Deadline deadline, int alarm = -1) {
    if (!await_ready(socket_.native_handle(), POLLIN, deadline, alarm) || !try_receive(bytes, most))
      throw ConnectionLost();
  }

  /// The end of the stream shows only after what was sent before it, so that is taken in, up to a limit.
  bool closed() { return unread.size() < max_header_bytes && !try_receive(unread, max_header_bytes); }

  void send(std::string_view bytes) {
    while (!bytes.empty()) {
      if (!await_ready(socket_.native_handle(), POLLOUT, in_seconds(write_timeout_s))) throw ConnectionLost();
      NetError error;
      bytes.remove_prefix(socket_.write_some(net::buffer(bytes.data(), bytes.size()), error));
      if (error && error != net::error::would_block) throw ConnectionLost();
    }
  }

  /// Closing with bytes still arriving resets the connection, and the client may lose the reply. So they are discarded
  /// until the client closes or time runs out.
  [[noreturn]] void linger() {
    socket_.shutdown(tcp::socket::shutdown_send);
    for (const Deadline deadline = in_seconds(linger_timeout_s);; unread.clear())
      receive(unread, max_header_bytes, deadline);
  }

 private:
  bool try_receive(std::string& bytes, std::size_t most) {
    std::array<char, 16 * kib> block;
    NetError error;
    bytes.append(block.data(), socket_.read_some(net::buffer(block, most), error));
    return !error || error == net::error::would_block;
  }

  tcp::socket socket_;
};

class BeastExchange final : public Exchange {
 public:
  BeastExchange(Connection& connection, std::stop_token stop) : connection_(connection), stop_(std::move(stop)) {
    parser_.header_limit(max_header_bytes);
    parser_.body_limit(std::numeric_limits<std::uint64_t>::max());  // the handler's business
  }

  /// False if the request was malformed, and has been answered.
  bool read_header(int alarm) {
    std::string& unread = connection_.unread;
    for (const Deadline deadline = in_seconds(header_timeout_s);;) {
      NetError error;
      if (!unread.empty()) unread.erase(0, parser_.put(net::buffer(unread), error));
      if (error && error != http::error::need_more) {
        refuse({error == http::error::header_limit ? 431 : 400, "the request is not valid HTTP: " + error.message()});
        return false;
      }
      if (parser_.is_header_done()) break;
      connection_.receive(unread, max_header_bytes, deadline, alarm);
    }
    all_read_ = header("Transfer-Encoding").empty() && body_length().value_or(0) == 0;
    return true;
  }

  void refuse(const ApiError& error) { reply(error.status(), "application/json", error.body(Protocol::openai).dump()); }

  /// Whether the connection can take another request.
  bool finish() {
    if (chunked_) connection_.send("0\r\n\r\n");
    return keep_alive_;
  }

  std::string_view method() const override { return is_head() ? "GET" : std_view(parser_.get().method_string()); }
  std::string_view target() const override { return std_view(parser_.get().target()); }
  std::string_view header(std::string_view name) const override { return std_view(parser_.get()[beast_view(name)]); }
  bool client_gone() override { return connection_.closed(); }

  std::optional<std::uint64_t> body_length() const override {
    const auto length = parser_.content_length();
    return length && header("Transfer-Encoding").empty() ? std::optional(*length) : std::nullopt;
  }

  std::string read_body() override {
    if (boost::beast::iequals(beast_view(header("Expect")), "100-continue"))
      connection_.send("HTTP/1.1 100 Continue\r\n\r\n");
    const std::uint64_t length = body_length().value();
    std::string body = connection_.unread.substr(0, length);
    connection_.unread.erase(0, body.size());
    body.reserve(length);
    const Deadline deadline = in_seconds(body_timeout_s);
    while (body.size() < length) connection_.receive(body, length - body.size(), deadline);
    all_read_ = true;
    return body;
  }

  void set_header(std::string_view name, std::string_view value) override {
    response_.set(beast_view(name), beast_view(value));
  }

  void reply(int status, std::string_view content_type, std::string_view body) override {
    if (!content_type.empty()) response_.content_length(body.size());
    send_header(status, content_type, true);
    if (!is_head()) connection_.send(body);
  }

  void begin_stream(std::string_view content_type) override {
    chunked_ = parser_.get().version() >= 11;
    response_.chunked(chunked_);
    send_header(200, content_type, chunked_);
  }

  void write(std::string_view bytes) override {
    if (!bytes.empty()) connection_.send(chunked_ ? fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes) : bytes);
  }

 private:
  bool is_head() const { return parser_.get().method() == http::verb::head; }

  void send_header(int status, std::string_view content_type, bool delimited) {
    keep_alive_ = delimited && all_read_ && parser_.keep_alive() && !stop_.stop_requested();
    response_.result(status);
    set_header("Connection", keep_alive_ ? "keep-alive" : "close");
    if (!content_type.empty()) set_header("Content-Type", content_type);
    std::ostringstream text;
    text << response_.base();
    connection_.send(text.str());
  }

  Connection& connection_;
  std::stop_token stop_;
  http::request_parser<http::empty_body> parser_;
  http::response<http::empty_body> response_;
  bool all_read_ = false;
  bool keep_alive_ = false;
  bool chunked_ = false;
};

/// Whatever goes wrong with one connection ends that one alone.
void with_connection(tcp::socket socket, const std::function<void(Connection&)>& use) noexcept {
  try {
    Connection connection(std::move(socket));
    use(connection);
  } catch (...) {
    return;
  }
}

void answer_requests(Connection& connection, const std::function<void(Exchange&)>& handler, const std::stop_token& stop,
                     int alarm) {
  for (bool open = true; open;) {
    BeastExchange exchange(connection, stop);
    if (exchange.read_header(alarm)) handler(exchange);
    open = exchange.finish();
  }
  connection.linger();
}

struct ConnectionThread {
  std::atomic<bool> done = false;
  std::jthread thread;
};

}  // namespace

struct HttpServer::Listener {
  net::io_context context;
  tcp::acceptor acceptor{context};
  tcp::endpoint endpoint;
};

HttpServer::HttpServer(const std::string& host, std::uint16_t port) : listener_(std::make_unique<Listener>()) {
  try {
    const auto addresses =
        tcp::resolver(listener_->context).resolve(host, std::to_string(port), tcp::resolver::passive);
    listener_->acceptor = tcp::acceptor(listener_->context, addresses.begin()->endpoint());
    listener_->acceptor.non_blocking(true);
    listener_->endpoint = listener_->acceptor.local_endpoint();
  } catch (const boost::system::system_error& error) {
    fail(ErrorCode::io, "cannot listen on {} port {}: {}", host, port, error.code().message());
  }
}

HttpServer::~HttpServer() = default;

std::string HttpServer::url() const {
  std::ostringstream text;
  text << "http://" << listener_->endpoint;
  return text.str();
}

bool HttpServer::is_loopback() const { return listener_->endpoint.address().is_loopback(); }

void HttpServer::run(const std::function<void(Exchange&)>& handler, std::size_t max_connections,
                     const std::stop_token& stop) {
  net::local::stream_protocol::socket alarm(listener_->context);
  net::local::stream_protocol::socket trigger(listener_->context);
  net::local::connect_pair(alarm, trigger);
  const int alarm_descriptor = alarm.native_handle();
  const std::stop_callback sound_alarm(stop, [&] { trigger.send(net::buffer("!")); });

  std::list<ConnectionThread> threads;
  while (!stop.stop_requested()) {
    const bool ready = await_ready(listener_->acceptor.native_handle(), POLLIN, in_seconds(1), alarm_descriptor);
    threads.remove_if([](const ConnectionThread& entry) { return entry.done.load(); });
    if (!ready) continue;
    NetError error;
    tcp::socket socket = listener_->acceptor.accept(error);
    if (error) {  // out of descriptors, perhaps: let some connection end
      await_ready(alarm_descriptor, POLLIN, std::chrono::steady_clock::now() + std::chrono::milliseconds(50));
    } else if (threads.size() >= max_connections) {
      with_connection(std::move(socket), [&](Connection& connection) {
        BeastExchange(connection, stop).refuse({503, "the server has too many connections"});
        connection.closed();
      });
    } else {
      ConnectionThread& entry = threads.emplace_back();
      try {
        entry.thread = std::jthread([&, accepted = std::move(socket)]() mutable {
          with_connection(std::move(accepted), [&](Connection& connection) {
            answer_requests(connection, handler, stop, alarm_descriptor);
          });
          entry.done = true;
        });
      } catch (const std::system_error&) {
        threads.pop_back();
      }
    }
  }
  listener_->acceptor.close();
}

}  // namespace waste::server
