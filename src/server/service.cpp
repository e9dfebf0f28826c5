#include "server/service.hpp"

#include "server/http/body_writer.hpp"
#include "server/image_source.hpp"
#include "support/fail.hpp"

namespace waste::server {
namespace {

constexpr std::chrono::milliseconds disconnect_check_interval{20};
constexpr std::chrono::seconds longest_silence{1};
constexpr std::string_view model_route = "/v1/models/";

std::string_view path_of(std::string_view target) {
  target = target.substr(0, target.find('?'));
  return target.substr(0, target.find_last_not_of('/') + 1);
}

void require_method(Exchange& exchange, std::string_view method) {
  if (exchange.method() == method) return;
  exchange.set_header("Allow", method);
  throw ApiError(405, fmt::format("this route takes {} only", method));
}

}  // namespace

Service::Service(const ServedModel& model, ServiceOptions options)
    : model_(model),
      options_(std::move(options)),
      sessions_(model.engine(), options_.parallel),
      places_(options_.parallel + options_.max_waiting),
      bodies_(2 * options_.max_body_bytes),
      replies_(options_.reply_memory_bytes()) {}

void Service::handle(Exchange& exchange) {
  const std::string_view path = path_of(exchange.target());
  try {
    if (admit_page(exchange, options_.access)) return reply(exchange, 204, {}, {});
    if (path != "/health") require_key(exchange, options_.access.api_key);
    route(exchange, path);
  } catch (const ConnectionLost&) {
    const std::lock_guard lock(counts_mutex_);
    ++counts_.disconnects;
    throw;
  } catch (const std::exception& cause) {
    const ApiError error = report(cause);
    if (error.status() == 429) exchange.set_header("Retry-After", "1");
    const Protocol protocol = path.starts_with("/v1/messages") ? Protocol::anthropic : Protocol::openai;
    reply(exchange, error.status(), error.body(protocol));
  }
}

void Service::route(Exchange& exchange, std::string_view path) {
  if (path == "/v1/chat/completions") return generate(exchange, Endpoint::chat_completions);
  if (path == "/v1/completions") return generate(exchange, Endpoint::completions);
  if (path == "/v1/messages") return generate(exchange, Endpoint::messages);
  if (path == "/v1/messages/count_tokens") return count_tokens(exchange);
  if (path != "/health" && path != "/metrics" && path != "/v1/models" && !path.starts_with(model_route)) {
    throw ApiError(404, "there is no such route");
  }
  require_method(exchange, "GET");
  answer_get(exchange, path);
}

void Service::answer_get(Exchange& exchange, std::string_view path) {
  if (path == "/metrics") return reply(exchange, 200, metrics(), "text/plain; version=0.0.4; charset=utf-8");
  OrderedJson body = model_entry();
  if (path == "/health") {
    const auto uptime = std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - started_).count();
    body = {{"status", "ok"}, {"model", options_.model_id}, {"engine", options_.engine_name}, {"uptime_s", uptime}};
  } else if (path == "/v1/models") {
    body = {{"object", "list"}, {"data", OrderedJson::array({body})}};
  } else if (percent_decode(path.substr(model_route.size())) != options_.model_id) {
    throw ApiError(404, fmt::format("the only model here is {}", options_.model_id), "model", "model_not_found");
  }
  reply(exchange, 200, write_json(body));
}

void Service::generate(Exchange& exchange, Endpoint endpoint) {
  Quota::Share memory(bodies_);
  Task task = read_task(exchange, endpoint, memory);
  if (!task.place.grow(1)) {
    throw ApiError(429, fmt::format("the server is busy, and its queue of {} is full", options_.max_waiting));
  }
  if (task.stream) return stream(exchange, std::move(task));
  Update whole;
  const Outcome outcome = await(exchange, task, [&](Update update) { whole.append(std::move(update)); });
  count_reply(200);
  BodyWriter body(exchange, "application/json");
  task.responder->whole(whole, outcome, [&](std::string_view piece) { body.write(piece); });
  body.finish();
}

void Service::count_tokens(Exchange& exchange) {
  Quota::Share memory(bodies_);
  const Task task = read_task(exchange, Endpoint::messages, memory);
  reply(exchange, 200, write_json({{"input_tokens", task.job.positions}}));
}

Service::Task Service::read_task(Exchange& exchange, Endpoint endpoint, Quota::Share& memory) {
  require_method(exchange, "POST");
  std::string text = exchange.read_body([&](std::uint64_t bytes) { reserve(memory, bytes); });

  // Parsing takes several times a body's size, so large ones take turns.
  constexpr std::uint64_t small_body_bytes = 16 * kib;
  std::unique_lock turn(large_body_mutex_, std::defer_lock);
  if (text.size() > small_body_bytes) turn.lock();

  const ImagePolicy images{.accepted = options_.vision && model_.engine().info().has_vision,
                           .local_files = options_.local_images,
                           .reserve = [&](std::uint64_t bytes) { reserve(memory, bytes); }};
  const RequestPolicy policy{.max_tokens = options_.max_tokens > 0 ? options_.max_tokens : RequestPolicy().max_tokens,
                             .thinking = options_.thinking,
                             .efforts = model_.efforts(),
                             .load_image = [&](const ImageSource& source) { return load_image(source, images); }};
  const auto parse = endpoint == Endpoint::messages      ? parse_anthropic_message
                     : endpoint == Endpoint::completions ? parse_completion
                                                         : parse_chat_completion;
  const Request request = parse(Field(parse_ordered_json(std::move(text), "the body")), policy);
  auto responder = endpoint == Endpoint::messages ? make_anthropic_responder(options_.model_id)
                                                  : make_openai_responder(request, options_.model_id);
  return {model_.prepare(request), request.stream, std::move(responder), Quota::Share(places_), Quota::Share(replies_)};
}

void Service::reserve(Quota::Share& memory, std::uint64_t bytes) const {
  if (bytes > options_.max_body_bytes - memory.amount()) {
    throw ApiError(413, fmt::format("a request may hold at most {}", format_size(options_.max_body_bytes)));
  }
  if (!memory.grow(bytes)) throw ApiError(429, "the requests in flight hold all the memory that they may");
}

Outcome Service::await(Exchange& exchange, Task& task, const std::function<void(Update)>& on_update) {
  // Given up before the reply ends, so that the client's next request finds it free.
  const Quota::Share place = std::move(task.place);
  const auto start = Clock::now();
  Generation generation(sessions_, std::move(task.job), task.reply_memory);
  while (true) {
    auto [update, outcome] = generation.next(disconnect_check_interval);
    on_update(std::move(update));
    if (outcome) {
      const auto elapsed = std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - start);
      outcome->engine_figures = model_.figures();
      outcome->engine_figures["ms"] = elapsed.count();
      return std::move(*outcome);
    }
    if (exchange.client_gone()) throw ConnectionLost();
    if (cancelled_) fail(ErrorCode::cancelled, "cancelled");
  }
}

void Service::stream(Exchange& exchange, Task task) {
  Responder& responder = *task.responder;
  exchange.set_header("Cache-Control", "no-cache");
  exchange.set_header("X-Accel-Buffering", "no");  // for nginx
  count_reply(200);
  exchange.begin_stream("text/event-stream; charset=utf-8");
  auto last_write = Clock::now();
  const auto on_update = [&](const Update& update) {
    if (update.empty() && Clock::now() - last_write < longest_silence) return;
    exchange.write(update.empty() ? responder.sign_of_life() : responder.stream(update));
    task.reply_memory.shrink(update.memory_bytes());
    last_write = Clock::now();
  };
  try {
    exchange.write(responder.begin_stream(task.job.positions));
    exchange.write(responder.end_stream(await(exchange, task, on_update)));
  } catch (const std::exception& cause) {
    exchange.write(responder.fail_stream(report(cause)));
  }
}

OrderedJson Service::model_entry() const {
  return {{"id", options_.model_id},
          {"object", "model"},
          {"created", created_},
          {"owned_by", "waste"},
          {"waste", model_.description()}};
}

std::string Service::metrics() {
  const Stats stats = model_.engine().stats();
  const std::lock_guard lock(counts_mutex_);
  counts_.running = sessions_.running();
  counts_.waiting = sessions_.waiting();
  counts_.body_bytes = bodies_.used();
  counts_.reply_bytes = replies_.used();
  return format_metrics(counts_, stats);
}

ApiError Service::report(const std::exception& error) const {
  ApiError converted = ApiError::from(error);
  if (converted.status() == 500 && options_.on_failure) options_.on_failure(error.what());
  return converted;
}

void Service::reply(Exchange& exchange, int status, std::string_view body, std::string_view type) {
  count_reply(status);
  exchange.reply(status, type, body);
}

void Service::count_reply(int status) {
  const std::lock_guard lock(counts_mutex_);
  ++counts_.replies[status];
}

}  // namespace waste::server
