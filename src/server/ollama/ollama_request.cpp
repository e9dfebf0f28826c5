#include <utility>

#include "server/content.hpp"
#include "server/ollama/ollama.hpp"
#include "server/openai/openai_tools.hpp"

namespace waste::server {
namespace {

/// Empty for text.
std::string schema_of_format(const Field& format) {
  if (format.is(Field::Type::object)) return write_json(format.json());
  if (!format || (format.is(Field::Type::string) && format.string().empty())) return {};
  if (format.json() != "json") format.refuse(R"(must be "json" or a JSON Schema)");
  return R"({"type":"object"})";
}

/// What both routes take.
Request parse_ollama_settings(const Field& body, const RequestPolicy& policy) {
  const OrderedJson none = OrderedJson::object();
  const Field options = body["options"].or_else(Field(none));
  Request request = parse_generation(options, policy);
  // -1 is no limit, and -2 the rest of the context.
  if (const Field limit = options["num_predict"];
      limit && !(limit.json().is_number() && limit.json().get<double>() <= 0)) {
    request.generate.max_tokens = limit.count(1).value_or(1);
  }
  request.stream = body["stream"].boolean().value_or(true);
  if (body["logprobs"].boolean() == true) {
    request.generate.logprobs = body["top_logprobs"].count(0, most_alternatives).value_or(0);
  }

  const Field think = body["think"];
  OrderedJson thinking{{"think", think.json()}};
  for (const char* effort : {"low", "medium", "high", "max"}) {
    if (think.json() == effort) thinking["reasoning_effort"] = effort;
  }
  parse_thinking(Field(thinking), policy, policy.thinking, request);
  request.conversation.schema = schema_of_format(body["format"]);
  return request;
}

void append_ollama_content(Message& message, const Field& images, const Field& text, const RequestPolicy& policy,
                           UnusableImage unusable) {
  for (const Field& image : images.items()) append_image(message, {image, image.string(), true}, policy, unusable);
  append_text(message, text.string_or_empty());
  if (message.parts.empty() && message.role == "system") message.parts.emplace_back();
}

Message parse_ollama_message(const Field& field, const RequestPolicy& policy, bool is_last) {
  Message message;
  message.role = known_role(field);
  if (message.role.empty()) field["role"].refuse("must be system, user, assistant or tool");
  append_ollama_content(message, field["images"], field["content"], policy,
                        is_last ? UnusableImage::refuse : UnusableImage::replace);
  if (message.role == "assistant") {
    message.reasoning = field["thinking"].string_or_empty();
    for (const Field& call : field["tool_calls"].items()) message.calls.push_back(parse_openai_call(call));
  } else if (message.role == "tool") {
    message.name = field.first_of({"tool_name", "name"}).string_or_empty();
    message.call_id = field["tool_call_id"].string_or_empty();
  }
  return message;
}

}  // namespace

Request parse_ollama_chat(const Field& body, const RequestPolicy& policy) {
  Request request = parse_ollama_settings(body, policy);
  const std::vector<Field> messages = message_fields(body);
  for (const Field& message : messages) {
    request.conversation.messages.push_back(parse_ollama_message(message, policy, &message == &messages.back()));
  }
  parse_openai_tools(body["tools"], request.conversation.tools, request.tool_forms);
  continue_last_reply(request.conversation);
  return request;
}

Request parse_ollama_generate(const Field& body, const RequestPolicy& policy) {
  Request request = parse_ollama_settings(body, policy);
  for (const char* key : {"suffix", "template"}) {
    if (!body[key].string_or_empty().empty()) body[key].refuse("is not supported; write the whole prompt, and set raw");
  }
  if (body["raw"].boolean() == true) {
    if (!body["images"].items().empty()) body["images"].refuse("cannot go with raw");
    if (!body["system"].string_or_empty().empty()) body["system"].refuse("cannot go with raw");
    if (body["context"] && !body["context"].json().empty()) body["context"].refuse("cannot go with raw");
    request.prompts.emplace_back().text = body["prompt"].string();
    request.generate.schema = std::exchange(request.conversation.schema, {});
    return request;
  }

  std::vector<Message>& messages = request.conversation.messages = parse_ollama_context(body["context"]);
  if (const std::string system = body["system"].string_or_empty(); !system.empty()) {
    std::erase_if(messages, [](const Message& message) { return message.role == "system"; });
    messages.insert(messages.begin(), {"system", system, {}});
  }
  messages.push_back({"user", {}, {}});
  append_ollama_content(messages.back(), body["images"], body["prompt"], policy, UnusableImage::refuse);
  return request;
}

}  // namespace waste::server
