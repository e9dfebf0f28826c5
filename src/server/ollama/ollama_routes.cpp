#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "server/ollama/ollama.hpp"
#include "support/checksum.hpp"

namespace waste::server {
namespace {

/// Clients choose features by this, so it is a release of Ollama that has all which is served here.
constexpr std::string_view ollama_api_version = "0.13.4";
/// The name is repeated with every token.
constexpr std::size_t longest_echoed_name = 200;

std::optional<KeepAlive> parse_ollama_keep_alive(const Field& field) {
  if (!field) return std::nullopt;
  if (field.json().is_number()) {
    const KeepAlive time(field.json().get<double>());
    return time.count() < 0 ? for_ever : std::min(time, for_ever);
  }
  const std::optional<KeepAlive> time = parse_keep_alive(field.string());
  if (!time) field.refuse(R"(must be seconds, or a time such as "10m")");
  return time;
}

bool asks_for_nothing(const Field& body, OllamaRoute route) {
  if (route == OllamaRoute::chat)
    return !body["messages"] || body["messages"].expect(Field::Type::array).json().empty();
  return body["prompt"].string_or_empty().empty() && body["images"].items().empty();
}

void answer_ollama_request(Service& service, Call& call, OllamaRoute route) {
  ModelSource& models = service.models();
  OllamaReplyForm form{route, {}};
  std::optional<KeepAlive> keep_alive;
  const auto wants_reply = [&](const Field& body) {
    form.model = body["model"].string_or_empty();
    keep_alive = parse_ollama_keep_alive(body["keep_alive"]);
    return !asks_for_nothing(body, route);
  };
  const Dialect dialect = [&](const Field& body, const RequestPolicy& policy) -> Parsed {
    if (keep_alive) models.keep(policy.model, *keep_alive);
    if (form.model.empty() || form.model.size() > longest_echoed_name) form.model = policy.model;
    form.loading = std::chrono::steady_clock::now() - form.arrived;
    Request request = (route == OllamaRoute::chat ? parse_ollama_chat : parse_ollama_generate)(body, policy);
    auto responder = make_ollama_responder(form, request);
    return {std::move(request), std::move(responder)};
  };
  if (service.generate(call, dialect, wants_reply)) return;

  // An empty request loads the model, or with no time to keep it, unloads it.
  const bool unloads = keep_alive == KeepAlive::zero();
  {
    const auto lease = unloads ? nullptr : models.lease(form.model, [&] { service.keep_waiting(call); });
    if (keep_alive) models.keep(lease ? lease->id() : models.find(form.model).id, *keep_alive);
  }
  call.reply(200, "application/json", write_json(ollama_empty_reply(form, unloads ? "unload" : "load")) + '\n');
}

/// For the routes whose body is little but a name.
std::string read_model_name(Call& call) {
  constexpr std::uint64_t most_bytes = 16 * kib;
  std::uint64_t bytes = 0;
  const OrderedJson json = parse_ordered_json(call.read_body([&](std::uint64_t more) {
    if (more > most_bytes - bytes)
      throw ApiError(413, fmt::format("this route takes at most {}", format_size(most_bytes)));
    bytes += more;
  }),
                                              "the body");
  const Field body = Field(json).expect(Field::Type::object);
  const std::string name = body["model"].string_or_empty();
  return name.empty() ? body["name"].string_or_empty() : name;
}

OrderedJson ollama_details(const ModelInfo& info) {
  const auto count = static_cast<double>(info.params_total);
  return {{"parent_model", ""},
          {"format", "waste"},
          {"family", info.architecture},
          {"families", OrderedJson::array({info.architecture})},
          {"parameter_size", count < 1e9 ? fmt::format("{:.1f}M", count / 1e6) : fmt::format("{:.1f}B", count / 1e9)},
          {"quantization_level", info.quantization}};
}

OrderedJson ollama_tag(const ModelEntry& model) {
  // Clients show its start, and compare it to see whether a model has changed.
  const std::string identity = fmt::format("{} {} {}", model.id, model.bytes, ollama_time(model.modified));
  return {{"name", model.id},
          {"model", model.id},
          {"modified_at", ollama_time(model.modified)},
          {"size", model.bytes},
          {"digest", fmt::format("{:0<64}", fmt::format("{:016x}", stable_hash(std::as_bytes(std::span(identity)))))},
          {"details", ollama_details(model.info)}};
}

void answer_tags(Service& service, Call& call) {
  OrderedJson models = OrderedJson::array();
  for (const ModelEntry& model : service.models().list()) models.push_back(ollama_tag(model));
  call.reply_json({{"models", models}});
}

void answer_ps(Service& service, Call& call) {
  OrderedJson models = OrderedJson::array();
  if (const std::shared_ptr<ServedModel> model = service.models().loaded()) {
    const auto left = std::chrono::ceil<std::chrono::seconds>(service.models().time_left());
    OrderedJson tag = ollama_tag(model->entry());
    tag["size"] = model->engine().plan().budget_bytes;
    tag["size_vram"] = 0;
    tag["context_length"] = model->entry().context;
    tag["expires_at"] = ollama_time(std::chrono::system_clock::now() + left);
    models.push_back(std::move(tag));
  }
  call.reply_json({{"models", models}});
}

void answer_show(Service& service, Call& call) {
  const std::string name = read_model_name(call);
  const ModelEntry model = service.models().find(name);
  const ChatFormat format = service.models().chat_format(name, [&] { service.keep_waiting(call); });
  const ModelInfo& info = model.info;

  OrderedJson capabilities = OrderedJson::array({"completion"});
  if (format.tools) capabilities.push_back("tools");
  if (format.thinking) capabilities.push_back("thinking");
  if (format.images && info.has_vision) capabilities.push_back("vision");

  OrderedJson shape{{"general.architecture", info.architecture},
                    {"general.basename", model.id},
                    {"general.parameter_count", info.params_total}};
  for (const auto& [key, value] :
       {std::pair{"context_length", model.context > 0 ? model.context : info.trained_context},
        {"block_count", info.layers},
        {"embedding_length", info.hidden},
        {"expert_count", info.experts},
        {"expert_used_count", info.top_k},
        {"vocab_size", info.vocab}}) {
    if (value > 0) shape[fmt::format("{}.{}", info.architecture, key)] = value;
  }
  call.reply_json({{"modelfile", ""},
                   {"parameters", ""},
                   {"template", ""},
                   {"details", ollama_details(info)},
                   {"model_info", shape},
                   {"capabilities", capabilities},
                   {"modified_at", ollama_time(model.modified)}});
}

/// Programs pull a model to be sure of having it. No client can make the server download one.
void answer_pull(Service& service, Call& call) {
  service.models().find(read_model_name(call));
  call.reply(200, "application/json", "{\"status\":\"success\"}\n");
}

}  // namespace

void add_ollama_routes(Service& service) {
  const auto add = [&service](const char* method, const char* path, auto answer) {
    const bool is_polled = std::string_view(method) == "GET";
    service.add_route(
        {method, path, [&service, answer](Call& call) { answer(service, call); }, ollama_error, true, !is_polled});
  };
  const auto refusing = [](const char* reason) { return [reason](Service&, Call&) { throw ApiError(501, reason); }; };

  add("POST", "/api/chat", [](Service& s, Call& call) { answer_ollama_request(s, call, OllamaRoute::chat); });
  add("POST", "/api/generate", [](Service& s, Call& call) { answer_ollama_request(s, call, OllamaRoute::generate); });
  add("GET", "/api/tags", answer_tags);
  add("GET", "/api/ps", answer_ps);
  add("POST", "/api/show", answer_show);
  add("POST", "/api/pull", answer_pull);
  add("GET", "/api/version", [](Service& s, Call& call) {
    call.reply_json({{"version", ollama_api_version}, {"engine", s.options().engine_name}});
  });
  add("POST", "/api/embed*", refusing("this server makes no embeddings"));
  const auto unchanging = refusing("clients cannot change this server's models; use waste-pipe pull, convert and rm");
  for (const char* path : {"/api/create", "/api/copy", "/api/push"}) add("POST", path, unchanging);
  add("DELETE", "/api/delete", unchanging);
}

}  // namespace waste::server
