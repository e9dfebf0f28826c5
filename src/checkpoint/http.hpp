#pragma once
// One HTTP request at a time over libcurl, with redirects followed and the connection kept.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string>

namespace waste::checkpoint {

struct HttpSettings {
  std::string token;  ///< a bearer token, for the site alone, and only if keeps_secrets() says so of it
  std::string ca_file;
  std::string ca_directory;
};

/// Whether what is sent to `url` stays private: it is HTTPS, or on the loopback interface.
bool keeps_secrets(const std::string& url);

/// Percent-encoded, as one segment of a path.
std::string escape_segment(const std::string& text);

/// Borrows from its client, until the next request.
class HttpReply {
 public:
  enum class Failure { none, unreachable, interrupted, permanent };

  explicit HttpReply(void* handle) : handle_(handle) {}

  /// Of the last response; 0 if there was none.
  long status() const;
  /// Of the last response; empty if absent.
  std::string header(const char* name) const;
  /// Of the last response that has it, redirects included.
  std::string header_on_the_way(const char* name) const;
  bool was_redirected() const;
  /// Where the redirects led.
  std::string url() const;

  Failure failure = Failure::none;
  std::string cause;  ///< of the failure

 private:
  void* handle_;
};

/// Proxies come from the environment, as with curl. For one thread at a time.
class HttpClient {
 public:
  /// Takes a piece of the body; false ends the transfer. Must not throw.
  using Sink = std::function<bool(const HttpReply&, std::span<const std::byte>)>;

  /// Every URL that is asked for must begin with `site`.
  HttpClient(const std::string& site, const HttpSettings& settings, std::stop_token stop);

  HttpReply head(const std::string& url);
  HttpReply get(const std::string& url, std::uint64_t offset, std::uint64_t bytes, const Sink& sink);

 private:
  HttpReply perform(const std::string& url, const Sink& sink);

  std::unique_ptr<void, void (*)(void*)> handle_;
  std::stop_token stop_;
};

}  // namespace waste::checkpoint
