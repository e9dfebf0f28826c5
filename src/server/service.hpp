#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "server/call.hpp"
#include "server/delivery.hpp"
#include "server/http/access.hpp"
#include "server/http/quota.hpp"
#include "server/metrics.hpp"
#include "server/model_source.hpp"
#include "support/sizes.hpp"

namespace waste::server {

struct ServiceOptions {
  std::string engine_name;
  AccessPolicy access;

  std::size_t parallel = 4;
  std::size_t max_waiting = 64;
  std::uint64_t max_body_bytes = 64 * mib;  ///< all requests in flight may hold twice this

  bool local_images = false;

  // These are called from any thread, and may be empty.
  std::function<void(std::string_view)> on_failure;  ///< told of each 500
  std::function<void(std::string_view)> on_request;  ///< given a line for each
  std::function<Progress()> show_prompt;             ///< gives what shows one prompt's progress

  /// What the replies that have not been sent may hold in all: at least four of 4,096 tokens with 20 alternatives.
  std::uint64_t reply_memory_bytes() const { return max_body_bytes + 19 * mib; }
  /// For `previous_response_id`.
  std::uint64_t stored_response_bytes() const { return max_body_bytes + 2 * mib; }
  /// All that the server takes: the bodies in flight, the copies made of the one being parsed, replies, and threads.
  std::uint64_t request_memory_bytes() const {
    return 8 * max_body_bytes + reply_memory_bytes() + stored_response_bytes() + 20 * mib;
  }
};

struct Route {
  std::string method;
  std::string path;  ///< one that ends in * matches all that start with the rest
  std::function<void(Call&)> answer;
  std::function<std::string(const ApiError&)> error_body{};  ///< OpenAI's if empty
  bool needs_key = true;
  bool is_logged = true;  ///< false for a route that is polled, of which only failures are
};

/// Admits requests, routes them, and runs those that generate. Thread-safe once its routes have been added.
class Service {
 public:
  /// With the routes of OpenAI, Anthropic and Ollama, the page, /health and /metrics.
  Service(ModelSource& models, ServiceOptions options);

  /// The first that matches wins.
  void add_route(Route route) { routes_.push_back(std::move(route)); }

  void handle(Exchange& exchange);
  /// Ends the generations running and waiting, and all later ones, with 503.
  void cancel_all() { cancelled_ = true; }

  // For the routes.

  const ServiceOptions& options() const { return options_; }
  ModelSource& models() { return models_; }
  ServerCounts counts();

  using BodyTest = std::function<bool(const Field& body)>;
  /// Answers a request with a reply of the model that it names.
  /// Returns false, having neither answered nor loaded anything, if `wants_reply` says so of the body.
  bool generate(Call& call, const Dialect& dialect, const BodyTest& wants_reply = {});
  /// Answers with what `answer` makes of the body, within the limits on bodies.
  void answer_json(Call& call, const std::function<OrderedJson(const Field& body)>& answer);
  using Question = std::function<OrderedJson(const Field& body, const ServedModel&, const RequestPolicy&)>;
  /// The same, with the model that the request names.
  void ask_model(Call& call, const Question& question);
  /// Throws if the client has left or the server is stopping.
  void keep_waiting(Call& call) const;

 private:
  using BodyUser = std::function<void(const Field& body, ServedModel&, const RequestPolicy&)>;
  /// Called many times a second while a request waits for the model of that name.
  using WhileWaiting = std::function<void(const std::string& name, const std::string& body)>;

  const Route* find_route(const Call& call, bool by_method) const;
  void route(Call& call, const Route* route);
  void answer_failure(Call& call, const Route* route, const std::exception& cause);
  ApiError report(Call& call, const std::exception& cause) const;

  /// Calls `use` with the body, and returns the model, which the caller keeps for as long as it needs it. Null if
  /// `is_wanted` refuses the body.
  std::shared_ptr<ServedModel> read_request(Call& call, Quota::Share& memory, const BodyUser& use,
                                            const BodyTest& is_wanted = {}, const WhileWaiting& while_waiting = {});
  /// Enough to begin a reply, but not to generate one.
  Parsed read_without_model(const Dialect& dialect, const std::string& name, const std::string& body);
  void take_place(Quota::Share& place) const;
  /// Parsing takes several times a body's size, so large ones take turns.
  std::unique_lock<std::mutex> turn_to_parse(const std::string& body);
  RequestPolicy policy_for(const ServedModel& model, Quota::Share& memory) const;
  void reserve(Quota::Share& memory, std::uint64_t bytes) const;
  void await(Call& call, ServedModel& model, Job job, Quota::Share& memory, const OnUpdate& on_update);

  ModelSource& models_;
  ServiceOptions options_;
  std::vector<Route> routes_;
  Quota places_;          ///< among the running and waiting
  Quota awaiting_model_;  ///< some of those
  Quota bodies_;
  Quota replies_;
  std::mutex large_body_mutex_;
  std::atomic<bool> cancelled_ = false;

  std::mutex counts_mutex_;
  ServerCounts counts_;
};

void add_standard_routes(Service& service);

}  // namespace waste::server
