#include "server/http/http.hpp"

#include <algorithm>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/http/chunk_encode.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/span_body.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <limits>
#include <list>
#include <sstream>
#include <thread>

#include "io/host.hpp"
#include "server/api_error.hpp"
#include "server/http/connection.hpp"
#include "support/fail.hpp"

namespace waste::server {
namespace {

namespace http = beast::http;
using net::ip::tcp;
using Response = http::response<http::span_body<const char>>;

constexpr std::chrono::seconds header_timeout{60};  // counted from the last reply, so it also ends an idle connection
constexpr std::chrono::seconds body_timeout{120};
constexpr std::chrono::seconds write_timeout{60};

// Beast has a string_view of its own.
beast::string_view beast_view(std::string_view text) { return {text.data(), text.size()}; }
std::string_view std_view(beast::string_view text) { return {text.data(), text.size()}; }

/// Throws unless the read succeeded: an ApiError if what came is not HTTP, and otherwise ConnectionLost.
void require_read(const NetError& error) {
  if (!error) return;
  const bool from_parser = error.category() == make_error_code(http::error::bad_chunk).category();
  if (!from_parser || error == http::error::end_of_stream || error == http::error::partial_message) {
    throw ConnectionLost();
  }
  throw ApiError(error == http::error::header_limit ? 431 : 400, "the request is not valid HTTP: " + error.message());
}

class BeastExchange final : public Exchange {
 public:
  explicit BeastExchange(Connection& connection) : connection_(connection) {
    parser_.header_limit(Connection::max_header_bytes);
    parser_.body_limit(std::numeric_limits<std::uint64_t>::max());  // read_body()'s caller decides
  }

  /// False if the request was malformed, and has been answered.
  bool read_header() {
    try {
      require_read(
          connection_.await_request(Connection::Clock::now() + header_timeout, [this](auto& stream, auto done) {
            http::async_read_header(stream, connection_.unread(), parser_, std::move(done));
          }));
      // Beast would take the body for the next request.
      if (!parser_.chunked() && !header("Transfer-Encoding").empty()) require_read(http::error::bad_transfer_encoding);
      well_formed_ = true;
    } catch (const ApiError& error) {
      reply(error.status(), "application/json", error.body(Protocol::openai));
    }
    return well_formed_;
  }

  /// Whether the connection can take another request.
  bool finish() {
    if (response_.chunked()) send_buffers(http::make_chunk_last());
    return keep_alive_;
  }

  std::string_view method() const override { return is_head() ? "GET" : std_view(parser_.get().method_string()); }
  std::string_view target() const override { return std_view(parser_.get().target()); }
  std::string_view header(std::string_view name) const override { return std_view(parser_.get()[beast_view(name)]); }
  bool client_gone() override { return connection_.closed_by_client(); }

  std::string read_body(const std::function<void(std::uint64_t)>& reserve) override {
    if (const auto coding = beast_view(header("Content-Encoding"));
        !coding.empty() && !beast::iequals(coding, "identity")) {
      throw ApiError(415, "the body has a Content-Encoding; send it uncompressed");
    }
    std::uint64_t reserved = parser_.content_length().value_or(0);
    reserve(reserved);
    if (parser_.get().version() >= 11 && beast::iequals(beast_view(header("Expect")), "100-continue")) {
      Response go_on(http::status::continue_, 11);
      send(go_on, true);
    }
    connection_.unread().reserve(Connection::block_bytes);
    std::string& body = parser_.get().body();
    for (const auto deadline = Connection::Clock::now() + body_timeout; !parser_.is_done();) {
      parser_.eager(true);
      require_read(connection_.await(deadline, [this](auto& stream, auto done) {
        http::async_read_some(stream, connection_.unread(), parser_, std::move(done));
      }));
      if (body.size() > reserved) reserve(body.size() - reserved);
      reserved = std::max<std::uint64_t>(reserved, body.size());
    }
    return std::move(body);
  }

  void set_header(std::string_view name, std::string_view value) override {
    response_.set(beast_view(name), beast_view(value));
  }

  void reply(int status, std::string_view content_type, std::string_view body) override {
    if (!content_type.empty()) response_.content_length(body.size());
    response_.body() = {body.data(), body.size()};
    complete_header(status, content_type, true);
    send(response_, !is_head());
  }

  void begin_stream(std::string_view content_type) override {
    response_.chunked(parser_.get().version() >= 11);
    complete_header(200, content_type, response_.chunked());
    send(response_, false);
  }

  void write(std::string_view bytes) override {
    if (bytes.empty()) return;  // an empty chunk would end the stream
    const net::const_buffer buffer(bytes.data(), bytes.size());
    response_.chunked() ? send_buffers(http::make_chunk(buffer)) : send_buffers(buffer);
  }

 private:
  bool is_head() const { return parser_.get().method() == http::verb::head; }

  void complete_header(int status, std::string_view content_type, bool delimited) {
    if (!parser_.is_done()) std::string().swap(parser_.get().body());  // its share of the quota has been given up
    keep_alive_ = delimited && well_formed_ && parser_.is_done() && parser_.keep_alive() && !connection_.stopping();
    response_.result(status);
    set_header("Connection", keep_alive_ ? "keep-alive" : "close");
    if (!content_type.empty()) set_header("Content-Type", content_type);
  }

  void send(Response& response, bool with_body) {
    http::response_serializer<Response::body_type> serializer(response);
    await_write([&](auto& stream, auto done) {
      with_body ? http::async_write(stream, serializer, std::move(done))
                : http::async_write_header(stream, serializer, std::move(done));
    });
  }

  template <class Buffers>
  void send_buffers(const Buffers& buffers) {
    await_write([&](auto& stream, auto done) { net::async_write(stream, buffers, std::move(done)); });
  }

  template <class Start>
  void await_write(const Start& start) {
    if (connection_.await(Connection::Clock::now() + write_timeout, start)) throw ConnectionLost();
  }

  Connection& connection_;
  http::request_parser<http::string_body> parser_;
  Response response_;
  bool well_formed_ = false;
  bool keep_alive_ = false;
};

/// Whatever goes wrong with one connection ends that one alone.
void answer_requests(Connection& connection, const HttpServer::Handler& handler) noexcept {
  try {
    for (bool open = true; open;) {
      BeastExchange exchange(connection);
      if (exchange.read_header()) handler(exchange);
      open = exchange.finish();
    }
    connection.linger();
  } catch (...) {
    return;
  }
}

/// Gives each connection a thread. All of it runs on the event loop, which ends when the last connection has.
class AcceptLoop {
 public:
  AcceptLoop(net::io_context& context, tcp::acceptor& acceptor, const HttpServer::Handler& handler,
             std::size_t max_connections, std::stop_token stop)
      : context_(context),
        acceptor_(acceptor),
        handler_(handler),
        max_connections_(max_connections),
        stop_(std::move(stop)) {}

  void accept() {
    if (!acceptor_.is_open()) return;
    acceptor_.async_accept([this](NetError error, tcp::socket socket) {
      if (!error) {
        accept();
        return admit(std::move(socket));
      }
      pause_.expires_after(std::chrono::milliseconds(50));  // out of descriptors, perhaps: let some connection end
      pause_.async_wait([this](NetError) { accept(); });
    });
  }

  void close() {
    acceptor_.close();
    for (Client& client : clients_) client.connection.close_if_idle();
  }

 private:
  struct Client {
    Client(tcp::socket socket, const std::stop_token& stop) : connection(std::move(socket), stop) {}
    Connection connection;
    std::jthread thread;
  };

  void admit(tcp::socket socket) {
    const auto client = clients_.emplace(clients_.end(), std::move(socket), stop_);
    if (clients_.size() > max_connections_) return turn_away(client, "the server has too many connections");
    try {
      client->thread = std::jthread([this, client, work = net::make_work_guard(context_)] {
        answer_requests(client->connection, handler_);
        net::post(context_, [this, client] { clients_.erase(client); });
      });
    } catch (const std::system_error& error) {
      turn_away(client, fmt::format("the server cannot start a thread: {}", error.what()));
    }
  }

  /// Does not block: so short a reply fits a new socket's buffer.
  void turn_away(std::list<Client>::iterator client, const std::string& reason) {
    const std::string body = ApiError(503, reason).body(Protocol::openai);
    Response response(http::status::service_unavailable, 11, Response::body_type::value_type(body.data(), body.size()));
    response.set(http::field::content_type, "application/json");
    response.keep_alive(false);
    response.prepare_payload();
    NetError ignored;
    http::write(client->connection.socket(), response, ignored);
    client->connection.closed_by_client();
    clients_.erase(client);
  }

  net::io_context& context_;
  tcp::acceptor& acceptor_;
  const HttpServer::Handler& handler_;
  std::size_t max_connections_;
  std::stop_token stop_;
  net::steady_timer pause_{context_};
  std::list<Client> clients_;
};

}  // namespace

bool is_loopback_address(const std::string& text) {
  NetError error;
  const net::ip::address address = net::ip::make_address(text, error);
  return !error && address.is_loopback();
}

struct HttpServer::Listener {
  net::io_context context;
  tcp::acceptor acceptor{context};
  tcp::endpoint endpoint;
};

HttpServer::HttpServer(const std::string& host, std::uint16_t port) : listener_(std::make_unique<Listener>()) {
  try {
    const auto addresses =
        tcp::resolver(listener_->context).resolve(host, std::to_string(port), tcp::resolver::passive);
    listener_->acceptor =
        tcp::acceptor(listener_->context, addresses.begin()->endpoint(), io::servers_reuse_addresses());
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

void HttpServer::run(const Handler& handler, std::size_t max_connections, const std::stop_token& stop) {
  net::io_context& context = listener_->context;
  AcceptLoop loop(context, listener_->acceptor, handler, max_connections, stop);
  const std::stop_callback on_stop(stop, [&] { net::post(context, [&] { loop.close(); }); });
  loop.accept();
  while (!context.stopped()) {
    try {
      context.run();
    } catch (const std::bad_alloc&) {
      continue;  // the operation's handler is gone, which ends its connection alone
    }
  }
}

}  // namespace waste::server
