#pragma once
// One HTTP request at a time over libcurl, with redirects followed and the connection kept.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <stop_token>
#include <string>

namespace waste::checkpoint {

struct HttpSettings {
  std::string token;  ///< a bearer token, sent to the first URL's host and port alone
  std::string ca_file;
  std::string ca_directory;
};

struct HttpReply {
  enum class Failure { none, unreachable, interrupted, permanent };

  long status = 0;
  /// By lower-case name: the last response's, and the x- headers of the redirects before it.
  std::map<std::string, std::string> headers;
  Failure failure = Failure::none;
  std::string cause;  ///< of the failure

  /// Empty if absent.
  std::string header(const std::string& name) const;
};

/// Proxies come from the environment, as with curl. For one thread at a time.
class HttpClient {
 public:
  /// Takes a piece of the body; false ends the transfer. Must not throw.
  using Sink = std::function<bool(const HttpReply&, std::span<const std::byte>)>;

  HttpClient(const HttpSettings& settings, std::stop_token stop);

  HttpReply head(const std::string& url);
  HttpReply get(const std::string& url, std::uint64_t offset, std::uint64_t bytes, const Sink& sink);

 private:
  HttpReply perform(const std::string& url, const Sink& sink);

  std::unique_ptr<void, void (*)(void*)> handle_;
  std::stop_token stop_;
};

}  // namespace waste::checkpoint
