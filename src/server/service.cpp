#include "server/service.hpp"

#include <algorithm>
#include <utility>

#include "server/generation.hpp"
#include "server/image_source.hpp"
#include "server/ollama/ollama.hpp"
#include "server/page/page.hpp"
#include "support/fail.hpp"

namespace waste::server {
namespace {

bool matches_path(std::string_view pattern, std::string_view path) {
  return pattern.ends_with('*') ? path.starts_with(pattern.substr(0, pattern.size() - 1)) : pattern == path;
}

/// A base URL is as often given without its /v1, or with one that the client then adds again.
bool matches_loosely(std::string_view pattern, std::string_view path) {
  constexpr std::string_view version = "/v1";
  if (path.starts_with("/v1/v1/")) path.remove_prefix(version.size());
  return matches_path(pattern, path) ||
         (pattern.starts_with("/v1/") && matches_path(pattern.substr(version.size()), path));
}

/// One request's part in the server's counts of prompt progress, and what shows it.
class PromptMeter {
 public:
  PromptMeter(std::mutex& mutex, ServerCounts& counts, const std::function<Progress()>& make_display)
      : mutex_(mutex), counts_(counts), make_display_(make_display) {}
  PromptMeter(const PromptMeter&) = delete;
  PromptMeter& operator=(const PromptMeter&) = delete;
  ~PromptMeter() { set({}); }

  void set(PromptProgress progress) {
    if (progress == last_) return;
    if (!display_ && make_display_) display_ = make_display_();
    if (display_) display_(progress.done, progress.total);
    if (progress.total == 0) display_ = {};
    const std::lock_guard lock(mutex_);
    counts_.prompt_done += progress.done - last_.done;
    counts_.prompt_total += progress.total - last_.total;
    last_ = progress;
  }

 private:
  std::mutex& mutex_;
  ServerCounts& counts_;
  const std::function<Progress()>& make_display_;
  Progress display_;
  PromptProgress last_;
};

}  // namespace

Service::Service(ModelSource& models, ServiceOptions options)
    : models_(models),
      options_(std::move(options)),
      places_(options_.parallel + options_.max_waiting),
      awaiting_model_(places_.limit()),
      bodies_(2 * options_.max_body_bytes),
      replies_(options_.reply_memory_bytes()) {
  add_standard_routes(*this);
  add_ollama_routes(*this);
  add_page_files(*this);
  add_status_route(*this);
}

void Service::handle(Exchange& exchange) {
  Call call(exchange, [this](int status) {
    const std::lock_guard lock(counts_mutex_);
    ++counts_.replies[status];
  });
  const Route* found = find_route(call, true);
  if (found == nullptr) found = find_route(call, false);
  const auto log = [&] {
    const bool is_wanted = found == nullptr || found->is_logged || call.has_failed();
    if (is_wanted && options_.on_request) options_.on_request(call.log_line());
  };
  try {
    try {
      route(call, found);
    } catch (const std::exception& cause) {
      answer_failure(call, found, cause);
    }
  } catch (const ConnectionLost&) {
    const bool has_left = !call.has_failed();
    if (has_left) call.record_departure();
    log();
    const std::lock_guard lock(counts_mutex_);
    if (has_left) ++counts_.disconnects;
    throw;
  }
  log();
}

const Route* Service::find_route(const Call& call, bool by_method) const {
  const auto found = std::ranges::find_if(routes_, [&](const Route& each) {
    return matches_loosely(each.path, call.path()) && (!by_method || each.method == call.method());
  });
  return found == routes_.end() ? nullptr : &*found;
}

void Service::route(Call& call, const Route* route) {
  if (admit_page(call, options_.access)) return call.reply(204, {}, {});
  if (route == nullptr || route->needs_key) require_key(call, options_.access.api_key);
  if (route == nullptr) throw ApiError(404, "there is no such route");
  if (call.method() != route->method) {
    call.set_header("Allow", route->method);
    throw ApiError(405, fmt::format("this route takes {} only", route->method));
  }
  route->answer(call);
}

void Service::answer_failure(Call& call, const Route* route, const std::exception& cause) {
  const ApiError error = report(call, cause);
  const Protocol usual = call.path().starts_with("/v1/messages") ? Protocol::anthropic : Protocol::openai;
  const std::string body = route != nullptr && route->error_body ? route->error_body(error) : error.body(usual);
  if (call.has_begun()) {
    call.write(body);
    throw ConnectionLost();  // which leaves the body unfinished, so that no client takes it for a reply
  }
  if (error.status() == 429) call.set_header("Retry-After", "1");
  call.reply(error.status(), "application/json", body);
}

ApiError Service::report(Call& call, const std::exception& cause) const {
  ApiError error = ApiError::from(cause);
  if (error.status() == 500 && options_.on_failure) options_.on_failure(cause.what());
  call.record_failure(error);
  return error;
}

ServerCounts Service::counts() {
  const std::shared_ptr<ServedModel> model = models_.loaded();
  const std::lock_guard lock(counts_mutex_);
  counts_.running = model ? model->sessions().running() : 0;
  counts_.waiting = awaiting_model_.used() + (model ? model->sessions().waiting() : 0);
  counts_.body_bytes = bodies_.used();
  counts_.reply_bytes = replies_.used();
  return counts_;
}

bool Service::generate(Call& call, const Dialect& dialect, const BodyTest& wants_reply) {
  Quota::Share body_memory(bodies_);
  EarlyReply early(call);
  Job job;
  bool streams = false;
  std::unique_ptr<Responder> responder;
  const auto stream = [&] { return early.stream() != nullptr ? early.stream() : responder.get(); };
  const auto prepare = [&](const Field& body, const ServedModel& served, const RequestPolicy& policy) {
    Parsed parsed = dialect(body, policy);
    job = served.prepare(parsed.request);
    streams = parsed.request.stream;
    responder = std::move(parsed.responder);
  };
  const auto keep_client = [&](const std::string& name, const std::string& body) {
    early.keep_client([&] { return read_without_model(dialect, name, body); });
  };

  std::shared_ptr<ServedModel> model;
  try {
    model = read_request(call, body_memory, prepare, wants_reply, keep_client);
    if (!model) return false;

    Quota::Share place(places_);
    take_place(place);
    Quota::Share reply_memory(replies_);
    const std::size_t prompt_tokens = job.prompts.front().positions;
    const Generate run = [&](const OnUpdate& on_update) {
      // Given up before the reply ends, so that the client's next request finds it free.
      const Quota::Share held = std::move(place);
      await(call, *model, std::move(job), reply_memory, on_update);
    };
    streams ? deliver_stream(call, *stream(), prompt_tokens, reply_memory, run) : deliver_whole(call, *responder, run);
  } catch (const std::exception& cause) {
    if (!call.has_begun() || (!streams && early.stream() == nullptr)) throw;
    call.write(stream()->fail_stream(report(call, cause)));
  }
  return true;
}

Parsed Service::read_without_model(const Dialect& dialect, const std::string& name, const std::string& body) {
  Quota::Share memory(bodies_);
  RequestPolicy policy;
  policy.model = models_.find(name).id;
  policy.can_think = false;
  policy.load_image = [](const ImageSource&) { return Image(); };
  policy.reserve = [&](std::uint64_t bytes) { reserve(memory, bytes); };
  const auto turn = turn_to_parse(body);
  const OrderedJson json = parse_ordered_json(body, "the body");
  return dialect(Field(json), policy);
}

void Service::take_place(Quota::Share& place) const {
  if (place.grow(1)) return;
  throw ApiError(429, fmt::format("the server is busy, and its queue of {} is full", options_.max_waiting));
}

void Service::await(Call& call, ServedModel& model, Job job, Quota::Share& memory, const OnUpdate& on_update) {
  constexpr std::chrono::milliseconds disconnect_check_interval{20};
  PromptMeter meter(counts_mutex_, counts_, options_.show_prompt);
  Generation generation(model, std::move(job), memory, call.outcome());
  while (true) {
    Generation::News news = generation.next(disconnect_check_interval);
    meter.set(news.prompt);
    on_update(std::move(news.update), news.prompt);
    if (news.is_last) break;
    keep_waiting(call);
  }
  call.outcome().engine_figures["ms"] = std::chrono::duration_cast<std::chrono::milliseconds>(call.elapsed()).count();
}

void Service::keep_waiting(Call& call) const {
  if (call.client_gone()) throw ConnectionLost();
  if (cancelled_) fail(ErrorCode::cancelled, "cancelled");
}

void Service::answer_json(Call& call, const std::function<OrderedJson(const Field&)>& answer) {
  Quota::Share memory(bodies_);
  std::string text = call.read_body([&](std::uint64_t bytes) { reserve(memory, bytes); });
  OrderedJson result;
  {
    const auto turn = turn_to_parse(text);
    result = answer(Field(parse_ordered_json(std::move(text), "the body")).expect(Field::Type::object));
  }
  call.reply_json(result);
}

void Service::ask_model(Call& call, const Question& question) {
  Quota::Share memory(bodies_);
  OrderedJson result;
  read_request(call, memory, [&](const Field& body, const ServedModel& model, const RequestPolicy& policy) {
    result = question(body, model, policy);
  });
  call.reply_json(result);
}

std::shared_ptr<ServedModel> Service::read_request(Call& call, Quota::Share& memory, const BodyUser& use,
                                                   const BodyTest& is_wanted, const WhileWaiting& while_waiting) {
  std::string text = call.read_body([&](std::uint64_t bytes) { reserve(memory, bytes); });
  auto turn = turn_to_parse(text);
  OrderedJson json = parse_ordered_json(std::move(text), "the body");
  const Field body = Field(json).expect(Field::Type::object);
  if (is_wanted && !is_wanted(body)) return nullptr;
  const std::string name = body["model"].is(Field::Type::string) ? body["model"].string() : "";

  // One that waits for its model must not hold up the requests that the loaded model has yet to finish. So it gives up
  // its turn, and with that the memory of its parsed form.
  Quota::Share place(places_);
  Quota::Share waiting(awaiting_model_);
  std::string unparsed;
  std::shared_ptr<ServedModel> model = models_.lease(name, [&] {
    if (unparsed.empty()) {
      take_place(place);
      waiting.grow(1);
      unparsed = write_json(std::exchange(json, {}));
      turn = {};
    }
    keep_waiting(call);
    if (while_waiting) while_waiting(name, unparsed);
  });
  if (!unparsed.empty()) {
    turn = turn_to_parse(unparsed);
    json = parse_ordered_json(std::move(unparsed), "the body");
  }
  use(body, *model, policy_for(*model, memory));
  return model;
}

std::unique_lock<std::mutex> Service::turn_to_parse(const std::string& body) {
  constexpr std::uint64_t small_body_bytes = 16 * kib;
  std::unique_lock turn(large_body_mutex_, std::defer_lock);
  if (body.size() > small_body_bytes) turn.lock();
  return turn;
}

RequestPolicy Service::policy_for(const ServedModel& model, Quota::Share& memory) const {
  const ChatFormat format = model.chat_format();
  RequestPolicy policy;
  policy.model = model.id();
  policy.defaults = model.settings().defaults;
  policy.thinking = model.settings().thinking;
  policy.can_think = format.thinking;
  policy.efforts = format.efforts;
  policy.reserve = [this, &memory](std::uint64_t bytes) { reserve(memory, bytes); };
  const ImagePolicy images{model.settings().vision && model.engine().info().has_vision && format.images,
                           options_.local_images, policy.reserve};
  policy.load_image = [images, &model](const ImageSource& source) {
    return load_image(source, images, model.engine().tokenizer());
  };
  return policy;
}

void Service::reserve(Quota::Share& memory, std::uint64_t bytes) const {
  if (bytes > options_.max_body_bytes - memory.amount()) {
    throw ApiError(413, fmt::format("a request may hold at most {}", format_size(options_.max_body_bytes)));
  }
  if (!memory.grow(bytes)) throw ApiError(429, "the requests in flight hold all the memory that they may");
}

}  // namespace waste::server
