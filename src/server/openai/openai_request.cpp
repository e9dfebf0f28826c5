#include "server/request.hpp"
#include "support/strings.hpp"

namespace waste::server {
namespace {

constexpr std::size_t most_alternatives = 20;

Part parse_openai_part(const Field& part, const RequestPolicy& policy) {
  const std::string& type = part["type"].string();
  if (type != "image_url" && type != "image") {
    if (type != "text" && !part["text"]) part["type"].refuse("is not a kind of part that is supported here");
    return {.text = part["text"].string()};
  }
  const Field image = part[type];
  if (image.json().is_string()) return {.image = policy.load_image({part, image.string()})};
  const Field address = image["url"].or_else(image["path"]);
  if (!address && !image["data"]) image.refuse("needs a url, a path or data");
  return {.image = policy.load_image({part, address.or_else(image["data"]).string(), !address})};
}

ToolCall parse_openai_call(const Field& call) {
  const Field function = call["function"].or_else(call);
  const Field arguments = function["arguments"];
  return {call["id"].string_or_empty(), function["name"].nonempty_string(),
          arguments.is(Field::Type::object) ? write_json(arguments.json(), JsonStyle::spaced)
                                            : arguments.string_or_empty()};
}

std::vector<Tool> parse_openai_tools(const Field& field) {
  std::vector<Tool> tools;
  for (const Field& tool : field.items())
    tools.push_back({.json = write_json(tool.expect(Field::Type::object).json())});
  return tools;
}

/// Calls, reasoning or tools can be all that a message has.
bool may_lack_content(std::string_view role, const Field& message) {
  if (role == "system") return !message["tools"].items().empty();
  if (role != "assistant") return false;
  return !message["tool_calls"].items().empty() || message["reasoning_content"] || message["reasoning"];
}

Message parse_openai_message(const Field& message, const RequestPolicy& policy) {
  const std::string role = known_role(message);
  if (role.empty()) message["role"].refuse("must be system, developer, user, assistant or tool");
  Message turn{.role = role, .name = message["name"].string_or_empty()};

  const Field content = message["content"];
  if (content.json().is_string()) {
    turn.parts.push_back({.text = content.string()});
  } else if ((!content.json().is_structured() || content.json().empty()) && !may_lack_content(role, message)) {
    content.refuse(content ? "must be a string or an array of one or more parts" : "is required");
  } else {
    if (content && !content.is(Field::Type::array)) content.refuse("must be a string or an array of parts");
    for (const Field& part : content.items()) turn.parts.push_back(parse_openai_part(part, policy));
  }

  for (const Field& call : message["tool_calls"].items()) {
    if (role != "assistant") message["tool_calls"].refuse("is for assistant messages only");
    turn.calls.push_back(parse_openai_call(call));
  }
  if (role == "assistant") {
    turn.reasoning = message["reasoning_content"].string_or_empty();
    if (turn.reasoning.empty()) turn.reasoning = message["reasoning"].string_or_empty();
  } else if (role == "tool") {
    turn.call_id = message["tool_call_id"].or_else(message["id"]).string_or_empty();
    if (message["tool"]) turn.name = message["tool"].string();
  } else if (role == "system") {
    turn.tools = parse_openai_tools(message["tools"]);
  }
  return turn;
}

void parse_openai_tool_choice(const Field& choice, Conversation& conversation) {
  if (choice.is(Field::Type::object)) {
    conversation.tool_choice = ToolChoice::required;
    conversation.required_tool = choice["function"]["name"].string_or_empty();
  } else if (choice.string_or_empty() == "required") {
    conversation.tool_choice = ToolChoice::required;
  } else if (choice.string_or_empty() == "none") {
    conversation.tool_choice = ToolChoice::none;
  } else if (choice && choice.string() != "auto") {
    choice.refuse("must be auto, none, required or an object");
  }
}

void parse_response_format(const Field& format, Conversation& conversation) {
  const std::string type = format["type"].string_or_empty();
  if (type == "json_object") conversation.response_format = ResponseFormat::json_object;
  if (!format || type == "text" || type == "json_object") return;
  if (type != "json_schema") format["type"].refuse("must be text, json_object or json_schema");
  conversation.response_format = ResponseFormat::json_schema;
  const Field wrapper = format["json_schema"];
  if (!wrapper) wrapper.refuse("is required");
  conversation.schema = write_json(wrapper["schema"].or_else(wrapper["json_schema"]).or_else(wrapper).json());
}

void parse_thinking(const Field& body, const RequestPolicy& policy, Conversation& conversation) {
  const Field asked = body["thinking"].or_else(body["chat_template_kwargs"]["enable_thinking"]);
  const Field effort = body["reasoning_effort"].or_else(body["thinking_effort"]).or_else(body["reasoning"]["effort"]);
  conversation.thinking = asked.boolean().value_or(policy.thinking);
  conversation.effort = policy.effort_for({});
  if (!effort) return;

  const std::string word = ascii_lower(effort.string());
  const bool has_medium = policy.efforts.empty() || policy.knows_effort("medium");
  conversation.effort = policy.effort_for(word);
  conversation.thinking =
      word == "low" || word == "high" || word == "xhigh" || word == "max" || (word == "medium" && has_medium);
  if (!conversation.thinking && word != "none" && word != "minimal" && word != "off") {
    effort.refuse(has_medium ? "must be low, medium, high or max, or else none, minimal or off"
                             : "must be low, high or max, or else none, minimal or off");
  }
  if (conversation.thinking && asked.boolean() == false) asked.refuse("is false, but an effort is asked for");
  if (!conversation.thinking) conversation.effort.clear();
}

}  // namespace

Request parse_chat_completion(const Field& body, const RequestPolicy& policy) {
  Request request = parse_generation(Endpoint::chat_completions, body, policy);
  if (body["logprobs"].boolean() == true)
    request.generate.logprobs = body["top_logprobs"].count(0, most_alternatives).value_or(0);

  Conversation& conversation = request.conversation;
  for (const Field& message : message_fields(body)) {
    conversation.messages.push_back(parse_openai_message(message, policy));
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
  if (!logprobs.is(Field::Type::boolean)) request.generate.logprobs = logprobs.count(0, most_alternatives);
  if (logprobs.json() == true) request.generate.logprobs = 0;
  if (body["echo"].boolean() == true) body["echo"].refuse("is not supported");

  const Field prompt = body["prompt"];
  const auto prompts = prompt.is(Field::Type::array) ? prompt.items() : std::vector{prompt};
  if (prompts.size() != 1) prompt.refuse("must be one string");
  request.prompt = prompts[0].nonempty_string();
  return request;
}

}  // namespace waste::server
