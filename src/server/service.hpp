#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <functional>
#include <mutex>
#include <string>

#include "server/http/access.hpp"
#include "server/http/http.hpp"
#include "server/http/quota.hpp"
#include "server/metrics.hpp"
#include "server/responder.hpp"
#include "server/served_model.hpp"
#include "support/sizes.hpp"

namespace waste::server {

struct ServiceOptions {
  std::string model_id;
  std::string engine_name;
  AccessPolicy access;

  std::size_t parallel = 4;
  std::size_t max_waiting = 64;
  std::uint64_t max_body_bytes = 64 * mib;  ///< all requests in flight may hold twice this
  std::size_t max_tokens = 0;               ///< for requests that set none; 0 is the rest of the context

  bool thinking = true;
  bool vision = false;
  bool local_images = false;

  std::function<void(std::string_view)> on_failure;  ///< told of each 500, from any thread

  /// What the replies that have not been sent may hold in all: at least four of 4,096 tokens with 20 alternatives.
  std::uint64_t reply_memory_bytes() const { return max_body_bytes + 19 * mib; }
  /// All that the server takes: the bodies in flight, the copies made of the one being parsed, replies, and threads.
  std::uint64_t request_memory_bytes() const { return 8 * max_body_bytes + reply_memory_bytes() + 20 * mib; }
};

/// The routes. Thread-safe.
class Service {
 public:
  Service(const ServedModel& model, ServiceOptions options);

  void handle(Exchange& exchange);
  /// Ends the generations running and waiting, and all later ones, with 503.
  void cancel_all() { cancelled_ = true; }

 private:
  using Clock = std::chrono::steady_clock;

  /// A request that has been read and checked.
  struct Task {
    Job job;
    bool stream;
    std::unique_ptr<Responder> responder;
    Quota::Share place;  ///< among the running and waiting
    Quota::Share reply_memory;
  };

  void route(Exchange& exchange, std::string_view path);
  void answer_get(Exchange& exchange, std::string_view path);
  void generate(Exchange& exchange, Endpoint endpoint);
  void count_tokens(Exchange& exchange);

  Task read_task(Exchange& exchange, Endpoint endpoint, Quota::Share& memory);
  void reserve(Quota::Share& memory, std::uint64_t bytes) const;
  /// Runs the job while watching the client. `on_update` is also called with nothing, many times a second.
  Outcome await(Exchange& exchange, Task& task, const std::function<void(Update)>& on_update);
  void stream(Exchange& exchange, Task task);

  OrderedJson model_entry() const;
  std::string metrics();
  ApiError report(const std::exception& error) const;
  void reply(Exchange& exchange, int status, std::string_view body, std::string_view type = "application/json");
  void count_reply(int status);

  const ServedModel& model_;
  ServiceOptions options_;
  SessionPool sessions_;
  Quota places_;
  Quota bodies_;
  Quota replies_;
  std::mutex large_body_mutex_;
  std::atomic<bool> cancelled_ = false;
  std::time_t created_ = std::time(nullptr);
  Clock::time_point started_ = Clock::now();

  std::mutex counts_mutex_;
  ServerCounts counts_;
};

}  // namespace waste::server
