#include "checkpoint/http.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <string_view>
#include <utility>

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

std::size_t take_header(char* data, std::size_t /*one*/, std::size_t size, void* transfer) {
  HttpReply& reply = static_cast<Transfer*>(transfer)->reply;
  std::string_view line(data, size);
  line = line.substr(0, line.find_last_not_of(" \t\r\n") + 1);
  if (line.starts_with("HTTP/")) {
    line.remove_prefix(line.find(' ') + 1);
    std::from_chars(line.data(), line.data() + line.size(), reply.status);
    std::erase_if(reply.headers, [](const auto& header) { return !header.first.starts_with("x-"); });
  } else if (const auto colon = line.find(':'); colon != std::string_view::npos) {
    std::string name(line.substr(0, colon));
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
    reply.headers[name] = line.substr(std::min(line.find_first_not_of(" \t", colon + 1), line.size()));
  }
  return size;
}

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

/// Only HTTP, and never from an encrypted connection to a plain one.
void restrict_protocols(CURL* curl, bool encrypted) {
#if LIBCURL_VERSION_NUM >= 0x075500
  const char* allowed = encrypted ? "https" : "http,https";
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, allowed);
#else
  const long allowed = encrypted ? CURLPROTO_HTTPS : CURLPROTO_HTTP | CURLPROTO_HTTPS;
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS, allowed);
#endif
}

}  // namespace

std::string HttpReply::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string() : found->second;
}

HttpClient::HttpClient(const HttpSettings& settings, std::stop_token stop)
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
  curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, poll_stop);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  if (!settings.ca_file.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, settings.ca_file.c_str());
  if (!settings.ca_directory.empty()) curl_easy_setopt(curl, CURLOPT_CAPATH, settings.ca_directory.c_str());
  if (!settings.token.empty()) {
    // libcurl withholds credentials given this way from any other host that a redirect names.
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
  Transfer transfer{.sink = &sink};
  std::array<char, CURL_ERROR_SIZE> detail{};
  restrict_protocols(curl, url.starts_with("https:"));
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &stop_);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
  const CURLcode code = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, static_cast<char*>(nullptr));

  transfer.reply.failure = classify(code);
  if (code == CURLE_OPERATION_TIMEDOUT && transfer.reply.status == 0) {
    transfer.reply.failure = HttpReply::Failure::unreachable;
  }
  transfer.reply.cause = detail[0] != '\0' ? detail.data() : curl_easy_strerror(code);
  return std::move(transfer.reply);
}

}  // namespace waste::checkpoint
