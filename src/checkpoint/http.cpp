#include "checkpoint/http.hpp"

#include <curl/curl.h>

#include <array>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "io/host.hpp"
#include "support/fail.hpp"

namespace waste::checkpoint {
namespace {

constexpr long connect_timeout_s = 20;
constexpr long stall_timeout_s = 60;
constexpr long max_redirects = 10;
constexpr long receive_buffer_bytes = 512L * 1024;

struct Transfer {
  HttpReply reply;
  const HttpClient::Sink* sink = nullptr;
};

std::size_t take_body(char* data, std::size_t /*one*/, std::size_t size, void* opaque) {
  const auto* transfer = static_cast<Transfer*>(opaque);
  return (*transfer->sink)(transfer->reply, std::as_bytes(std::span(data, size))) ? size : 0;
}

int poll_stop(void* stop, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<std::stop_token*>(stop)->stop_requested() ? 1 : 0;
}

HttpReply::Failure classify(CURLcode code) {
  switch (code) {
    case CURLE_OK:
    case CURLE_WRITE_ERROR:  // the sink had enough
      return HttpReply::Failure::none;
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
      return HttpReply::Failure::unreachable;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
    case CURLE_TOO_MANY_REDIRECTS:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return HttpReply::Failure::permanent;
    default:
      return HttpReply::Failure::interrupted;
  }
}

/// Copies and frees a string that libcurl made.
std::string take_curl_text(char* text) {
  const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
  return text == nullptr ? "" : text;
}

/// Empty if `url` is malformed.
std::string host_of(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parts(curl_url(), curl_url_cleanup);
  char* host = nullptr;
  if (curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), 0) == CURLUE_OK) {
    curl_url_get(parts.get(), CURLUPART_HOST, &host, 0);
  }
  return take_curl_text(host);
}

/// libcurl resolves localhost itself, so that name cannot be pointed elsewhere.
bool is_loopback_host(const std::string& host) {
  return host == "localhost" || host == "[::1]" || io::is_loopback_address(host);
}

/// A proxy would read a plain request, token and all. Other hosts keep the environment's rule.
void bypass_proxies_for(CURL* curl, const std::string& host) {
  const char* set = std::getenv("no_proxy");
  if (set == nullptr || *set == '\0') set = std::getenv("NO_PROXY");
  const std::string_view others = set == nullptr ? "" : set;
  if (others == "*") return;
  curl_easy_setopt(curl, CURLOPT_NOPROXY, fmt::format("{},{}", host == "[::1]" ? "::1" : host, others).c_str());
}

}  // namespace

bool keeps_secrets(const std::string& url) { return url.starts_with("https://") || is_loopback_host(host_of(url)); }

std::string escape_segment(const std::string& text) {
  return take_curl_text(curl_easy_escape(nullptr, text.c_str(), static_cast<int>(text.size())));
}

long HttpReply::status() const {
  long status = 0;
  curl_easy_getinfo(handle_, CURLINFO_RESPONSE_CODE, &status);
  return status;
}

std::string HttpReply::header(const char* name) const {
  curl_header* found = nullptr;
  return curl_easy_header(handle_, name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK ? found->value : "";
}

std::string HttpReply::header_on_the_way(const char* name) const {
  std::string value;
  for (int request = 0; request <= max_redirects; ++request) {
    curl_header* found = nullptr;
    if (curl_easy_header(handle_, name, 0, CURLH_HEADER, request, &found) == CURLHE_OK) value = found->value;
  }
  return value;
}

bool HttpReply::was_redirected() const {
  long redirects = 0;
  curl_easy_getinfo(handle_, CURLINFO_REDIRECT_COUNT, &redirects);
  return redirects > 0;
}

std::string HttpReply::url() const {
  char* url = nullptr;
  curl_easy_getinfo(handle_, CURLINFO_EFFECTIVE_URL, &url);
  return url == nullptr ? "" : url;
}

HttpClient::HttpClient(const std::string& site, const HttpSettings& settings, std::stop_token stop)
    : handle_(curl_easy_init(), curl_easy_cleanup), stop_(std::move(stop)) {
  CURL* curl = handle_.get();
  if (curl == nullptr) fail(ErrorCode::io, "cannot start libcurl");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "waste-pipe");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, max_redirects);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, connect_timeout_s);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, stall_timeout_s);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, receive_buffer_bytes);
  // Only HTTP, and never from an encrypted connection to a plain one.
  const bool encrypted = site.starts_with("https://");
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, encrypted ? "https" : "http,https");
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, poll_stop);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  if (!settings.ca_file.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, settings.ca_file.c_str());
  if (!settings.ca_directory.empty()) curl_easy_setopt(curl, CURLOPT_CAPATH, settings.ca_directory.c_str());
  if (!settings.token.empty() && keeps_secrets(site)) {
    if (!encrypted) bypass_proxies_for(curl, host_of(site));
    // libcurl withholds credentials given this way from any other host, port or scheme that a redirect names.
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, settings.token.c_str());
  }
}

HttpReply HttpClient::head(const std::string& url) {
  curl_easy_setopt(handle_.get(), CURLOPT_NOBODY, 1L);
  curl_easy_setopt(handle_.get(), CURLOPT_RANGE, static_cast<const char*>(nullptr));
  return perform(url, [](const HttpReply&, std::span<const std::byte>) { return true; });
}

HttpReply HttpClient::get(const std::string& url, std::uint64_t offset, std::uint64_t bytes, const Sink& sink) {
  curl_easy_setopt(handle_.get(), CURLOPT_HTTPGET, 1L);
  curl_easy_setopt(handle_.get(), CURLOPT_RANGE, fmt::format("{}-{}", offset, offset + bytes - 1).c_str());
  return perform(url, sink);
}

HttpReply HttpClient::perform(const std::string& url, const Sink& sink) {
  CURL* curl = handle_.get();
  Transfer transfer{HttpReply(curl), &sink};
  std::array<char, CURL_ERROR_SIZE> detail{};
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &stop_);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
  const CURLcode code = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, static_cast<char*>(nullptr));

  transfer.reply.failure = classify(code);
  if (code == CURLE_OPERATION_TIMEDOUT && transfer.reply.status() == 0) {
    transfer.reply.failure = HttpReply::Failure::unreachable;
  }
  transfer.reply.cause = detail[0] != '\0' ? detail.data() : curl_easy_strerror(code);
  return std::move(transfer.reply);
}

}  // namespace waste::checkpoint
