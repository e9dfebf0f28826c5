#pragma once
// HTTP/1.1 on Boost.Beast and Asio, with a thread for each connection.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

namespace waste::server {

/// The client has gone, or has kept the server waiting too long.
struct ConnectionLost {};

/// One request, whose header has been read, and its reply. Reading and writing may throw ConnectionLost, and
/// reading a malformed body ApiError.
class Exchange {
 public:
  virtual ~Exchange() = default;

  /// HEAD is given as GET, and its reply loses its body.
  virtual std::string_view method() const = 0;
  virtual std::string_view target() const = 0;
  /// Empty if absent.
  virtual std::string_view header(std::string_view name) const = 0;
  /// Tells `reserve` of the body's bytes: of a stated length before any is read, and of chunks as they come. What it
  /// throws is passed on. If a body is left unread, the connection closes after the reply.
  virtual std::string read_body(const std::function<void(std::uint64_t bytes)>& reserve) = 0;
  /// Does not block.
  virtual bool client_gone() = 0;

  virtual void set_header(std::string_view name, std::string_view value) = 0;
  virtual void reply(int status, std::string_view content_type, std::string_view body) = 0;
  /// In place of reply(). The stream ends when the handler returns.
  virtual void begin_stream(std::string_view content_type) = 0;
  virtual void write(std::string_view bytes) = 0;
};

/// Whether `text` is an IP address, and one of loopback.
bool is_loopback_address(const std::string& text);

class HttpServer {
 public:
  using Handler = std::function<void(Exchange&)>;

  /// Binds and listens, or throws. Port 0 takes any free one.
  HttpServer(const std::string& host, std::uint16_t port);
  ~HttpServer();

  /// As http://127.0.0.1:8000.
  std::string url() const;
  bool is_loopback() const;

  /// Calls `handler` for each request, on many threads. On a stop request it closes the port and the idle connections,
  /// and returns when the handlers at work have. Connections beyond `max_connections` are answered with 503.
  void run(const Handler& handler, std::size_t max_connections, const std::stop_token& stop);

 private:
  struct Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace waste::server
