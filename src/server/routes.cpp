// The routes that every server has.

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <chrono>
#include <ctime>

#include "server/image_source.hpp"
#include "server/responses/responses.hpp"
#include "server/service.hpp"

namespace waste::server {
namespace {

Parsed openai_chat(const Field& body, const RequestPolicy& policy) {
  Request request = parse_chat_completion(body, policy);
  auto responder = make_openai_responder(request, policy.model);
  return {std::move(request), std::move(responder)};
}

Parsed openai_completion(const Field& body, const RequestPolicy& policy) {
  Request request = parse_completion(body, policy);
  auto responder = make_openai_responder(request, policy.model);
  return {std::move(request), std::move(responder)};
}

Parsed anthropic_message(const Field& body, const RequestPolicy& policy) {
  Request request = parse_anthropic_message(body, policy);
  auto responder = make_anthropic_responder(request, policy);
  return {std::move(request), std::move(responder)};
}

std::function<void(Call&)> generating(Service& service, Dialect dialect) {
  return [&service, dialect = std::move(dialect)](Call& call) { service.generate(call, dialect); };
}

std::function<void(Call&)> asking(Service& service, Service::Question question) {
  return [&service, question = std::move(question)](Call& call) { service.ask_model(call, question); };
}

std::function<void(Call&)> counting(Service& service, Dialect dialect, const OrderedJson& shape = {}) {
  return asking(service,
                [shape, dialect = std::move(dialect)](const Field& body, const ServedModel& model,
                                                      const RequestPolicy& policy) -> OrderedJson {
                  OrderedJson answer = shape;
                  answer["input_tokens"] = model.count(dialect(body, policy).request.conversation);
                  return answer;
                });
}

/// What follows `collection` in the path.
std::string name_after(const Call& call, std::string_view collection) {
  return percent_decode(call.path().substr(call.path().find(collection) + collection.size()));
}

/// With the members of both OpenAI's and Anthropic's, whose clients ask the same route.
OrderedJson model_json(const ModelEntry& model, std::time_t created) {
  const ModelInfo& info = model.info;
  const OrderedJson context = model.context > 0 ? OrderedJson(model.context) : OrderedJson();
  return {{"id", model.id},
          {"object", "model"},
          {"created", created},
          {"owned_by", "waste"},
          {"type", "model"},
          {"display_name", model.id},
          {"created_at", fmt::format("{:%Y-%m-%dT%H:%M:%S}Z", fmt::gmtime(created))},
          {"lifecycle", "active"},
          {"max_input_tokens", context},
          {"max_tokens", context},
          {"max_model_len", context},
          {"waste",
           {{"n_layers", info.layers},
            {"n_experts", info.experts},
            {"top_k", info.top_k},
            {"hidden", info.hidden},
            {"ctx_max", context},
            {"params_total", info.params_total},
            {"params_active", info.params_active},
            {"arch", info.architecture},
            {"quant_summary", info.quantization}}}};
}

void add_model_routes(Service& service) {
  const std::time_t created = std::time(nullptr);
  service.add_route({"GET", "/v1/models", [&service, created](Call& call) {
                       OrderedJson data = OrderedJson::array();
                       for (const ModelEntry& model : service.models().list())
                         data.push_back(model_json(model, created));
                       call.reply_json({{"object", "list"},
                                        {"data", data},
                                        {"has_more", false},
                                        {"first_id", data.empty() ? OrderedJson() : data.front()["id"]},
                                        {"last_id", data.empty() ? OrderedJson() : data.back()["id"]}});
                     }});
  service.add_route({"GET", "/v1/models/*", [&service, created](Call& call) {
                       const std::string id = name_after(call, "/models/");
                       for (const ModelEntry& model : service.models().list()) {
                         if (model.id == id) return call.reply_json(model_json(model, created));
                       }
                       throw ApiError(404, "there is no such model here; /v1/models lists those there are", "model",
                                      "model_not_found");
                     }});
}

void add_response_routes(Service& service) {
  const auto store = std::make_shared<ResponseStore>(service.options().stored_response_bytes());
  const Dialect dialect = [store](const Field& body, const RequestPolicy& policy) {
    return parse_response_request(body, policy, *store);
  };
  service.add_route({"POST", "/v1/responses", generating(service, dialect)});
  service.add_route(
      {"POST", "/v1/responses/input_tokens", counting(service, dialect, {{"object", "response.input_tokens"}})});
  const auto stored = [store](const Call& call) {
    auto found = store->find(name_after(call, "/responses/"));
    if (!found) throw ApiError(404, "no response with that id is stored");
    return found;
  };
  service.add_route(
      {"GET", "/v1/responses/*", [stored](Call& call) { call.reply(200, "application/json", stored(call)->body); }});
  service.add_route({"DELETE", "/v1/responses/*", [store, stored](Call& call) {
                       const std::string id = stored(call)->id;
                       store->erase(id);
                       call.reply_json({{"id", id}, {"object", "response"}, {"deleted", true}});
                     }});
}

OrderedJson tokenize(const Field& body, const ServedModel& model, const RequestPolicy&) {
  const std::vector<Token> tokens =
      model.encode(body["prompt"].string(), body["add_special_tokens"].boolean().value_or(true));
  return {{"count", tokens.size()}, {"tokens", tokens}};
}

OrderedJson detokenize(const Field& body, const ServedModel& model, const RequestPolicy&) {
  return {{"prompt", model.engine().tokenizer().decode(parse_token_ids(body["tokens"]))}};
}

/// As vLLM has them. With these, an evaluation harness needs no copy of the tokenizer.
void add_tokenizer_routes(Service& service) {
  const auto info = [&service](Call& call) {
    const std::shared_ptr<ServedModel> model = service.models().lease({}, [&] { service.keep_waiting(call); });
    const Tokenizer& tokenizer = model->engine().tokenizer();
    const auto first_of = [&](const std::vector<Token>& tokens) {
      return tokens.empty() ? OrderedJson() : OrderedJson(tokenizer.decode({tokens.data(), 1}));
    };
    call.reply_json(
        {{"bos_token", first_of(tokenizer.start_tokens())},
         {"eos_token", first_of(tokenizer.has_chat_format() ? tokenizer.chat_stop_tokens() : std::vector<Token>())}});
  };
  service.add_route({"POST", "/tokenize", asking(service, tokenize)});
  service.add_route({"POST", "/detokenize", asking(service, detokenize)});
  service.add_route({"GET", "/tokenizer_info", info});
}

void add_watching_routes(Service& service) {
  const auto health = [&service, started = std::chrono::steady_clock::now()](Call& call) {
    const std::shared_ptr<ServedModel> model = service.models().loaded();
    const auto uptime = std::chrono::duration_cast<std::chrono::seconds>(std::chrono::steady_clock::now() - started);
    call.reply_json({{"status", "ok"},
                     {"model", model ? OrderedJson(model->id()) : OrderedJson()},
                     {"engine", service.options().engine_name},
                     {"uptime_s", uptime.count()}});
  };
  const auto metrics = [&service](Call& call) {
    const std::shared_ptr<ServedModel> model = service.models().loaded();
    const Stats stats = model ? model->engine().stats() : Stats();
    call.reply(200, "text/plain; version=0.0.4; charset=utf-8", format_metrics(service.counts(), stats));
  };
  service.add_route({.method = "GET", .path = "/health", .answer = health, .needs_key = false, .is_logged = false});
  service.add_route({.method = "GET", .path = "/metrics", .answer = metrics, .is_logged = false});
}

}  // namespace

void add_standard_routes(Service& service) {
  const auto anthropic_error = [](const ApiError& error) { return error.body(Protocol::anthropic); };
  service.add_route({"POST", "/v1/chat/completions", generating(service, openai_chat)});
  service.add_route({"POST", "/v1/completions", generating(service, openai_completion)});
  service.add_route({"POST", "/v1/messages", generating(service, anthropic_message), anthropic_error});
  service.add_route({"POST", "/v1/messages/count_tokens", counting(service, anthropic_message), anthropic_error});
  add_response_routes(service);
  add_model_routes(service);
  add_tokenizer_routes(service);
  add_watching_routes(service);
}

}  // namespace waste::server
