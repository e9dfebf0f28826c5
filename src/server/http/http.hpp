#pragma once
// HTTP/1.1 on Boost.Beast and Asio, with a thread for each connection.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

namespace waste::server {

/// The client has gone, or has kept the server waiting too long.
struct ConnectionLost {};

/// One request, whose header has been read, and its reply. Reading and writing may throw ConnectionLost.
class Exchange {
 public:
  virtual ~Exchange() = default;

  /// HEAD is given as GET, and its reply loses its body.
  virtual std::string_view method() const = 0;
  virtual std::string_view target() const = 0;
  /// Empty if absent.
  virtual std::string_view header(std::string_view name) const = 0;
  /// Nothing if the request does not state it.
  virtual std::optional<std::uint64_t> body_length() const = 0;
  /// Needs a stated length. If a body is left unread, the connection closes after the reply.
  virtual std::string read_body() = 0;
  /// Does not block.
  virtual bool client_gone() = 0;

  virtual void set_header(std::string_view name, std::string_view value) = 0;
  virtual void reply(int status, std::string_view content_type, std::string_view body) = 0;
  /// In place of reply(). The stream ends when the handler returns.
  virtual void begin_stream(std::string_view content_type) = 0;
  virtual void write(std::string_view bytes) = 0;
};

class HttpServer {
 public:
  /// Binds and listens, or throws. Port 0 takes any free one.
  HttpServer(const std::string& host, std::uint16_t port);
  ~HttpServer();

  /// As http://127.0.0.1:8000.
  std::string url() const;
  bool is_loopback() const;

  /// Calls `handler` for each request, on many threads. On a stop request it closes the port and the idle connections,
  /// and returns when the handlers at work have. Connections beyond `max_connections` are answered with 503.
  void run(const std::function<void(Exchange&)>& handler, std::size_t max_connections, const std::stop_token& stop);

 private:
  struct Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace waste::server
