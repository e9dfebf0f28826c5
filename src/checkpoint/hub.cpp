#include "checkpoint/hub.hpp"

#include <algorithm>
#include <atomic>
#include <cctype>
#include <charconv>
#include <condition_variable>
#include <cstdlib>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "support/fail.hpp"
#include "support/files.hpp"

namespace waste::checkpoint {
namespace {

constexpr std::size_t hub_connections = 4;
constexpr std::chrono::seconds longest_pause{600};
constexpr std::chrono::seconds noted_pause{4};
/// A proxy that will not connect fails just as a dropped connection does.
constexpr std::size_t attempts_at_first_contact = 5;
/// Mirrors may send a small file whole when asked for a range. For a shard that would never end.
constexpr std::uint64_t max_unranged_bytes = 64 * mib;

/// The first of the variables that is set, without the space that a pasted value brings.
std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* set = std::getenv(name);
    std::string value = set == nullptr ? "" : set;
    value.erase(value.find_last_not_of(" \t\r\n") + 1);
    value.erase(0, value.find_first_not_of(" \t"));
    if (std::ranges::any_of(value, [](unsigned char c) { return std::iscntrl(c); })) {
      fail(ErrorCode::invalid_argument, "{} holds a control character", name);
    }
    if (!value.empty()) return value;
  }
  return {};
}

std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (const unsigned char c : text) {
    const bool plain = (c < 0x80 && std::isalnum(c) != 0) || c == '-' || c == '_' || c == '.';
    encoded += plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return encoded;
}

std::string files_url(const std::string& name, std::string endpoint) {
  const std::string_view rest = std::string_view(name).substr(hub_scheme.size());
  const auto at = rest.find('@');
  const std::string_view model = rest.substr(0, at);
  const std::string_view revision = at == std::string_view::npos ? "main" : rest.substr(at + 1);
  const auto slash = model.find('/');
  const auto is_word = [](std::string_view part) { return is_bare_name(part) && percent_encode(part) == part; };
  if (slash == std::string_view::npos || !is_word(model.substr(0, slash)) || !is_word(model.substr(slash + 1)) ||
      !is_bare_name(percent_encode(revision))) {
    fail(ErrorCode::invalid_argument, "{} is not of the form hf:OWNER/NAME or hf:OWNER/NAME@REVISION", name);
  }
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  return fmt::format("{}/{}/resolve/{}/", endpoint, model, percent_encode(revision));
}

std::optional<std::uint64_t> whole_number(const std::string& text) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

/// The hub gives a large file's hash as it redirects; the tag of the store that it redirects to may vary.
std::string entity_tag(const HttpReply& reply) {
  std::string tag = reply.header(reply.headers.contains("x-linked-etag") ? "x-linked-etag" : "etag");
  if (tag.starts_with("W/")) tag.erase(0, 2);
  std::erase_if(tag, [](unsigned char c) { return c == '"' || c < ' ' || c > '~'; });
  return tag;
}

/// From Retry-After, or from the hub's own `RateLimit: "resolvers";r=0;t=SECONDS`.
std::optional<std::chrono::seconds> asked_pause(const HttpReply& reply) {
  auto seconds = whole_number(reply.header("retry-after"));
  const std::string limit = reply.header("ratelimit");
  if (const auto at = limit.rfind(";t="); !seconds && reply.status == 429 && at != std::string::npos) {
    seconds = whole_number(limit.substr(at + 3));
  }
  if (!seconds) return std::nullopt;
  return std::chrono::seconds(std::min<std::uint64_t>(*seconds, longest_pause.count()));
}

/// The part of a read that is still missing, filled from replies that are shown to hold it.
class RangeReceiver {
 public:
  RangeReceiver(const FileInfo& file, std::uint64_t offset, std::span<std::byte> out)
      : file_(file), offset_(offset), out_(out) {}

  std::uint64_t offset() const { return offset_; }
  std::size_t missing() const { return out_.size(); }
  /// Why a successful reply was unusable; empty if none was.
  const std::string& objection() const { return objection_; }

  HttpReply request(HttpClient& client, const std::string& url) {
    bool accepted = false;
    return client.get(url, offset_, out_.size(), [&](const HttpReply& reply, std::span<const std::byte> piece) {
      accepted = accepted || accept(reply);
      return accepted && take(piece);
    });
  }

 private:
  bool accept(const HttpReply& reply) {
    if (reply.status != 200 && reply.status != 206) return false;
    const std::string range = reply.header("content-range");
    const std::string tag = entity_tag(reply);
    const bool ranged = reply.status == 206;
    const auto bytes = whole_number(ranged ? range.substr(range.rfind('/') + 1) : reply.header("content-length"));
    if (bytes.value_or(file_.bytes) != file_.bytes || (!tag.empty() && !file_.stamp.empty() && tag != file_.stamp)) {
      objection_ = "it changed on the server during the download";
    } else if (ranged && !range.starts_with(fmt::format("bytes {}-", offset_))) {
      objection_ = "the server sent another range than the one asked for";
    } else if (!ranged && offset_ > 0 && file_.bytes > max_unranged_bytes) {
      objection_ = "the server does not support ranges";
    }
    skip_ = ranged ? 0 : offset_;
    return objection_.empty();
  }

  bool take(std::span<const std::byte> piece) {
    const std::size_t skipped = std::min<std::uint64_t>(skip_, piece.size());
    skip_ -= skipped;
    const std::size_t taken = std::min(piece.size() - skipped, out_.size());
    std::ranges::copy(piece.subspan(skipped, taken), out_.begin());
    out_ = out_.subspan(taken);
    offset_ += taken;
    return skipped + taken == piece.size();
  }

  const FileInfo& file_;
  std::uint64_t offset_;
  std::span<std::byte> out_;
  std::uint64_t skip_ = 0;
  std::string objection_;
};

class HubSource final : public Source {
 public:
  HubSource(std::string name, HubOptions options, std::stop_token stop)
      : name_(std::move(name)),
        options_(std::move(options)),
        url_(files_url(name_, options_.endpoint)),
        stop_(std::move(stop)) {}

  std::string name() const override { return name_; }
  std::size_t connections() const override { return hub_connections; }

  std::optional<FileInfo> find(const std::string& file) const override {
    if (const std::scoped_lock lock(mutex_); known_.contains(file)) return known_.at(file);
    auto client = borrow();
    for (std::size_t failures = 1;; ++failures) {
      const HttpReply reply = client->head(url_ + percent_encode(file));
      // The hub gives the size as it redirects, and the store beyond may sign its addresses for GET alone.
      const bool linked = reply.headers.contains("x-linked-size");
      const bool answered = reply.failure == HttpReply::Failure::none && (reply.status == 200 || reply.status == 404);
      if (!linked && !answered) {
        pause_or_fail(file, reply, failures);
        continue;
      }
      reached_ = true;
      give_back(std::move(client));
      if (!linked && reply.status == 404) return std::nullopt;
      const auto bytes = whole_number(reply.header(linked ? "x-linked-size" : "content-length"));
      if (!bytes) give_up(file, "the server does not give its size");
      const std::scoped_lock lock(mutex_);
      return known_.try_emplace(file, FileInfo{*bytes, entity_tag(reply)}).first->second;
    }
  }

  void read(const std::string& file, std::uint64_t offset, std::span<std::byte> out) const override {
    const auto info = find(file);
    if (!info) give_up(file, "there is no such file (HTTP 404)");
    RangeReceiver receiver(*info, offset, out);
    auto client = borrow();
    for (std::size_t failures = 0; receiver.missing() > 0;) {
      const std::uint64_t before = receiver.offset();
      const HttpReply reply = receiver.request(*client, url_ + percent_encode(file));
      if (!receiver.objection().empty()) give_up(file, receiver.objection());
      failures = receiver.offset() > before ? 0 : failures + 1;
      if (failures > 0) pause_or_fail(file, reply, failures);
    }
    give_back(std::move(client));
  }

 private:
  [[noreturn]] void give_up(const std::string& file, std::string_view cause) const {
    fail(ErrorCode::io, "cannot download {}: {}", name_of(file), cause);
  }

  std::string describe(const HttpReply& reply) const {
    if (reply.failure != HttpReply::Failure::none) return reply.cause;
    if (reply.status == 401 || reply.status == 403) {
      return fmt::format("access is refused (HTTP {}); check the name, and {}", reply.status,
                         options_.http.token.empty() ? "set HF_TOKEN if the model is private or gated"
                                                     : "that HF_TOKEN is valid and may read this model");
    }
    return reply.status < 300 ? "the reply was empty" : fmt::format("the server answered HTTP {}", reply.status);
  }

  bool is_worth_retrying(const HttpReply& reply) const {
    if (reply.failure == HttpReply::Failure::permanent) return false;
    // With no network at all, say so at once.
    if (reply.failure == HttpReply::Failure::unreachable) return reached_;
    return reply.failure == HttpReply::Failure::interrupted || reply.status < 300 || reply.status == 408 ||
           reply.status == 429 || reply.status >= 500;
  }

  void pause_or_fail(const std::string& file, const HttpReply& reply, std::size_t failures) const {
    if (!stop_.stop_requested()) {
      if (!is_worth_retrying(reply)) give_up(file, describe(reply));
      const bool in_contact = reached_ || reply.status != 0;
      if (failures >= options_.attempts || (!in_contact && failures >= attempts_at_first_contact)) {
        give_up(file, fmt::format("{} ({} tries)", describe(reply), failures));
      }
      std::chrono::milliseconds pause = options_.first_pause * (1U << (failures - 1));
      if (const auto asked = asked_pause(reply)) pause = *asked;
      if (pause >= noted_pause && options_.on_note) {
        options_.on_note(
            fmt::format("{}: {}; trying again in {} s", name_of(file), describe(reply), pause.count() / 1000));
      }
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any().wait_for(lock, stop_, pause, [] { return false; });
    }
    if (stop_.stop_requested()) fail(ErrorCode::cancelled, "the download was stopped");
  }

  std::unique_ptr<HttpClient> borrow() const {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return std::make_unique<HttpClient>(options_.http, stop_);
    auto client = std::move(idle_.back());
    idle_.pop_back();
    return client;
  }

  void give_back(std::unique_ptr<HttpClient> client) const {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(client));
  }

  std::string name_;
  HubOptions options_;
  std::string url_;
  std::stop_token stop_;
  mutable std::atomic<bool> reached_ = false;
  mutable std::mutex mutex_;
  mutable std::map<std::string, FileInfo> known_;
  mutable std::vector<std::unique_ptr<HttpClient>> idle_;
};

}  // namespace

HubOptions hub_options_from_environment() {
  HubOptions options;
  if (auto endpoint = first_variable({"HF_ENDPOINT"}); !endpoint.empty()) options.endpoint = std::move(endpoint);
  if (!options.endpoint.starts_with("https://") && !options.endpoint.starts_with("http://")) {
    fail(ErrorCode::invalid_argument, "HF_ENDPOINT must begin with https:// or http://");
  }
  options.http.token = first_variable({"HF_TOKEN"});
  options.http.ca_file = first_variable({"CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"});
  options.http.ca_directory = first_variable({"SSL_CERT_DIR"});
  return options;
}

std::unique_ptr<Source> open_hub(const std::string& name, HubOptions options, std::stop_token stop) {
  return std::make_unique<HubSource>(name, std::move(options), std::move(stop));
}

}  // namespace waste::checkpoint
