#include "checkpoint/hub.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "checkpoint/hub_name.hpp"
#include "checkpoint/hub_reply.hpp"
#include "checkpoint/range_receiver.hpp"
#include "support/fail.hpp"

namespace waste::checkpoint {
namespace {

constexpr std::size_t hub_connections = 4;
constexpr std::chrono::seconds noted_pause{4};
/// A proxy that will not connect fails just as a dropped connection does.
constexpr std::size_t attempts_at_first_contact = 5;

class HubSource final : public Source {
 public:
  HubSource(std::string name, HubOptions options, std::stop_token stop, const Origin& earlier)
      : name_(std::move(name)), options_(std::move(options)), stop_(std::move(stop)), origin_(parse_hub_name(name_)) {
    options_.endpoint.erase(options_.endpoint.find_last_not_of('/') + 1);
    if (origin_.continues(earlier)) origin_.commit = earlier.commit;
  }

  std::string name() const override { return name_; }
  std::size_t connections() const override { return hub_connections; }

  Origin origin() const override {
    const std::scoped_lock lock(mutex_);
    return origin_;
  }

  std::optional<FileInfo> find(const std::string& file) const override {
    if (const std::scoped_lock lock(mutex_); known_.contains(file)) return known_.at(file);
    auto client = borrow();
    for (std::size_t failures = 1;; ++failures) {
      const HttpReply reply = client->head(url_of(file));
      const std::string error = reply.header("X-Error-Code");
      if (error == "RevisionNotFound" && drop_earlier_commit()) continue;
      // The hub gives the size as it redirects, and the store beyond may sign its addresses for GET alone.
      const std::string linked_size = reply.header_on_the_way("X-Linked-Size");
      const bool complete = reply.failure == HttpReply::Failure::none;
      const bool found = !linked_size.empty() ? error.empty() : complete && reply.status() == 200;
      // The store is only asked for files that exist.
      const bool absent = complete && reply.status() == 404 &&
                          (error.empty() ? reply.url().starts_with(options_.endpoint + "/") : error == "EntryNotFound");
      if (!found && !absent) {
        pause_or_fail(file, reply, failures);
        continue;
      }
      pin(reply.header_on_the_way("X-Repo-Commit"));
      std::optional<FileInfo> info;
      if (found) {
        const auto bytes = whole_number(linked_size.empty() ? reply.header("Content-Length") : linked_size);
        if (!bytes) give_up(file, "the server does not give its size");
        info = FileInfo{*bytes, entity_tag(reply)};
      }
      give_back(std::move(client));
      const std::scoped_lock lock(mutex_);
      return known_.try_emplace(file, info).first->second;
    }
  }

  void read(const std::string& file, std::uint64_t offset, std::span<std::byte> out) const override {
    const auto info = find(file);
    if (!info) give_up(file, "there is no such file (HTTP 404)");
    RangeReceiver receiver(*info, offset, out);
    auto client = borrow();
    for (std::size_t failures = 0; receiver.missing() > 0;) {
      const std::size_t before = receiver.missing();
      const HttpReply reply = receiver.request(*client, url_of(file));
      if (!receiver.objection().empty()) give_up(file, receiver.objection());
      failures = receiver.missing() < before ? 0 : failures + 1;
      if (failures > 0) pause_or_fail(file, reply, failures);
    }
    give_back(std::move(client));
  }

 private:
  std::string url_of(const std::string& file) const {
    const Origin now = origin();
    return fmt::format("{}/{}/resolve/{}/{}", options_.endpoint, now.name.substr(hub_scheme.size()),
                       escape_segment(now.commit.empty() ? now.revision : now.commit), escape_segment(file));
  }

  void pin(const std::string& commit) const {
    const std::scoped_lock lock(mutex_);
    if (!reached_.exchange(true) && origin_.commit.empty() && is_hub_word(commit)) origin_.commit = commit;
  }

  /// A repository's history can be squashed. The caller then judges the revision's files by their bytes.
  bool drop_earlier_commit() const {
    const std::scoped_lock lock(mutex_);
    return !reached_ && !std::exchange(origin_.commit, {}).empty();
  }

  [[noreturn]] void give_up(const std::string& file, std::string_view cause) const {
    fail(ErrorCode::io, "cannot download {}: {}", name_of(file), cause);
  }

  bool is_worth_retrying(const HttpReply& reply) const {
    if (reply.failure == HttpReply::Failure::permanent) return false;
    // With no network at all, say so at once.
    if (reply.failure == HttpReply::Failure::unreachable) return reached_;
    // The store refuses an address that has expired, and each try has the hub sign a new one.
    const long status = reply.status();
    return reply.failure == HttpReply::Failure::interrupted || status < 300 || status == 408 || status == 429 ||
           status >= 500 || is_from_store(reply, options_);
  }

  void pause_or_fail(const std::string& file, const HttpReply& reply, std::size_t failures) const {
    if (!stop_.stop_requested()) {
      const std::string cause = describe_failure(reply, options_);
      if (!is_worth_retrying(reply)) give_up(file, cause);
      const bool in_contact = reached_ || reply.status() != 0;
      if (failures >= options_.attempts || (!in_contact && failures >= attempts_at_first_contact)) {
        give_up(file, fmt::format("{} ({} tries)", cause, failures));
      }
      // The hub rounds its wait down, to 0 at the end of a window, so that alone would spend every try at once.
      const auto pause =
          std::max<std::chrono::milliseconds>(options_.first_pause * (1U << (failures - 1)), asked_pause(reply));
      if (pause >= noted_pause && options_.on_note) {
        options_.on_note(fmt::format("{}: {}; trying again in {} s", name_of(file), cause, pause.count() / 1000));
      }
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any().wait_for(lock, stop_, pause, [] { return false; });
    }
    if (stop_.stop_requested()) fail(ErrorCode::cancelled, "the download was stopped");
  }

  std::unique_ptr<HttpClient> borrow() const {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return std::make_unique<HttpClient>(options_.endpoint, options_.http, stop_);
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
  std::stop_token stop_;
  mutable std::atomic<bool> reached_ = false;
  mutable std::mutex mutex_;
  mutable Origin origin_;
  mutable std::map<std::string, std::optional<FileInfo>> known_;
  mutable std::vector<std::unique_ptr<HttpClient>> idle_;
};

}  // namespace

std::unique_ptr<Source> open_hub(const std::string& name, HubOptions options, std::stop_token stop,
                                 const Origin& earlier) {
  return std::make_unique<HubSource>(name, std::move(options), std::move(stop), earlier);
}

}  // namespace waste::checkpoint
