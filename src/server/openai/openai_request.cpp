#include "server/request.hpp"
#include "support/strings.hpp"

namespace waste::server {
namespace {

constexpr std::size_t most_alternatives = 20;

chat::Part parse_openai_part(const Field& part, const RequestPolicy& policy, chat::Conversation& conversation) {
  const std::string& type = part["type"].string();
  if (type != "image_url" && type != "image") {
    if (type != "text" && !part["text"]) part["type"].refuse("is not a kind of part that is supported here");
    return {.text = part["text"].string()};
  }
  const Field image = part[type];
  if (image.json().is_string()) return add_image({part, image.string()}, policy, conversation);
  const Field address = image["url"].or_else(image["path"]);
  if (!address && !image["data"]) image.refuse("needs a url, a path or data");
  return add_image({part, address.or_else(image["data"]).string(), !address}, policy, conversation);
}

chat::ToolCall parse_openai_call(const Field& call) {
  const Field function = call["function"].or_else(call);
  const Field arguments = function["arguments"];
  return {call["id"].string_or_empty(), function["name"].nonempty_string(),
          arguments.is(JsonValue::Kind::object) ? arguments.json().dump(JsonValue::Style::spaced)
                                                : arguments.string_or_empty()};
}

JsonValue parse_openai_tools(const Field& tools) {
  for (const Field& tool : tools.items()) tool.expect(JsonValue::Kind::object);
  return tools.json();
}

/// Calls, reasoning or tools can be all that a message has.
bool may_lack_content(chat::Role role, const Field& message) {
  if (role == chat::Role::system) return !message["tools"].items().empty();
  if (role != chat::Role::assistant) return false;
  return !message["tool_calls"].items().empty() || message["reasoning_content"] || message["reasoning"];
}

chat::Turn parse_openai_message(const Field& message, const RequestPolicy& policy, chat::Conversation& conversation) {
  const auto role = chat::parse_role(message["role"].string());
  if (!role) message["role"].refuse("must be system, developer, user, assistant or tool");
  chat::Turn turn{.role = *role, .name = message["name"].string_or_empty()};

  const Field content = message["content"];
  if (content.json().is_string()) {
    turn.parts.push_back({.text = content.string()});
  } else if (content.json().items().empty() && !may_lack_content(*role, message)) {
    content.refuse(content ? "must be a string or an array of one or more parts" : "is required");
  } else {
    if (content && !content.is(JsonValue::Kind::array)) content.refuse("must be a string or an array of parts");
    for (const Field& part : content.items()) turn.parts.push_back(parse_openai_part(part, policy, conversation));
  }

  for (const Field& call : message["tool_calls"].items()) {
    if (role != chat::Role::assistant) message["tool_calls"].refuse("is for assistant messages only");
    turn.calls.push_back(parse_openai_call(call));
  }
  if (role == chat::Role::assistant) {
    turn.reasoning = message["reasoning_content"].string_or_empty();
    if (turn.reasoning.empty()) turn.reasoning = message["reasoning"].string_or_empty();
  } else if (role == chat::Role::tool) {
    turn.call_id = message["tool_call_id"].or_else(message["id"]).string_or_empty();
    if (message["tool"]) turn.name = message["tool"].string();
  } else if (role == chat::Role::system) {
    turn.tools = parse_openai_tools(message["tools"]);
  }
  return turn;
}

void parse_openai_tool_choice(const Field& choice, chat::Conversation& conversation) {
  if (choice.is(JsonValue::Kind::object)) {
    require_call(choice["function"]["name"].string_or_empty(), conversation);
  } else if (choice.string_or_empty() == "required") {
    require_call({}, conversation);
  } else if (choice.string_or_empty() == "none") {
    conversation.tool_choice = chat::ToolChoice::none;
  } else if (choice && choice.string() != "auto") {
    choice.refuse("must be auto, none, required or an object");
  }
}

void parse_response_format(const Field& format, chat::Conversation& conversation) {
  const std::string type = format["type"].string_or_empty();
  if (type == "json_object") conversation.response_format = chat::ResponseFormat::json_object;
  if (!format || type == "text" || type == "json_object") return;
  if (type != "json_schema") format["type"].refuse("must be text, json_object or json_schema");
  conversation.response_format = chat::ResponseFormat::json_schema;
  const Field wrapper = format["json_schema"];
  conversation.schema = wrapper["schema"].or_else(wrapper["json_schema"]).or_else(wrapper).json();
}

void parse_thinking(const Field& body, const RequestPolicy& policy, chat::Conversation& conversation) {
  const Field asked = body["thinking"].or_else(body["chat_template_kwargs"]["enable_thinking"]);
  const Field effort = body["reasoning_effort"].or_else(body["thinking_effort"]).or_else(body["reasoning"]["effort"]);
  conversation.thinking = asked.boolean().value_or(policy.thinking);
  conversation.effort = effort ? ascii_lower(effort.string()) : "max";
  if (!effort) return;

  const std::string& word = conversation.effort;
  conversation.thinking = word == "low" || word == "high" || word == "max" || (word == "medium" && !policy.has_efforts);
  if (!conversation.thinking && word != "none" && word != "minimal" && word != "off") {
    effort.refuse("must be low, high or max, or else none, minimal or off");
  }
  if (conversation.thinking && asked.boolean() == false) asked.refuse("is false, but an effort is asked for");
}

}  // namespace

Request parse_chat_completion(const Field& body, const RequestPolicy& policy) {
  Request request = parse_generation(Endpoint::chat_completions, body, policy);
  if (body["logprobs"].boolean() == true)
    request.logprobs = body["top_logprobs"].count(0, most_alternatives).value_or(0);

  chat::Conversation& conversation = request.conversation;
  for (const Field& message : message_fields(body)) {
    conversation.turns.push_back(parse_openai_message(message, policy, conversation));
  }
  conversation.tools = parse_openai_tools(body["tools"]);
  parse_openai_tool_choice(body["tool_choice"], conversation);
  parse_response_format(body["response_format"], conversation);
  parse_thinking(body, policy, conversation);
  return request;
}

Request parse_completion(const Field& body, const RequestPolicy& policy) {
  Request request = parse_generation(Endpoint::completions, body, policy);
  const Field logprobs = body["logprobs"];
  if (!logprobs.is(JsonValue::Kind::boolean)) request.logprobs = logprobs.count(0, most_alternatives);
  if (logprobs.json().text() == "true") request.logprobs = 0;
  if (body["echo"].boolean() == true) body["echo"].refuse("is not supported");

  const Field prompt = body["prompt"];
  const auto prompts = prompt.is(JsonValue::Kind::array) ? prompt.items() : std::vector{prompt};
  if (prompts.size() != 1) prompt.refuse("must be one string");
  request.prompt = prompts[0].nonempty_string();
  return request;
}

}  // namespace waste::server
