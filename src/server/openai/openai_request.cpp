#include <fmt/format.h>

#include <algorithm>

#include "server/content.hpp"
#include "server/openai/openai_tools.hpp"
#include "server/request.hpp"

namespace waste::server {
namespace {

/// Calls, reasoning or tools can be all that a message has. An empty reply or result comes back as null, which some
/// clients leave out. Content under a key that is not known would be lost, so that is refused.
bool may_lack_content(std::string_view role, const Field& message) {
  if (role == "system") return !message["tools"].items().empty();
  if (role == "user") return false;
  if (message.json().contains("content")) return true;
  const auto says_nothing = [](const auto& member) {
    return member.first == "role" || member.first == "name" || member.second.json().empty();
  };
  return role == "assistant" && (message.first_of({"tool_calls", "function_call", "reasoning_content", "reasoning",
                                                   "reasoning_details", "refusal", "audio"}) ||
                                 std::ranges::all_of(message.members(), says_nothing));
}

void read_assistant_fields(const Field& message, const RequestPolicy& policy, Message& turn) {
  for (const Field& part : message["content"].one_or_more()) {
    const OrderedJson& type = member(part.json(), "type");
    if (type == "thinking" || type == "reasoning") {
      Message thought;
      append_content(thought, part.first_of({"thinking", "text", "reasoning"}), policy);
      for (const Part& piece : thought.parts) turn.reasoning += piece.text;
    } else if (type != "redacted_thinking") {
      append_part(turn, part, policy);
    }
  }
  if (turn.parts.empty()) append_text(turn, message["refusal"].string_or_empty());
  for (const char* key : {"reasoning_content", "reasoning"}) {
    if (turn.reasoning.empty() && message[key].is(Field::Type::string)) turn.reasoning = message[key].string();
  }
  for (const Field& call : message["tool_calls"].items()) turn.calls.push_back(parse_openai_call(call));
  if (message["function_call"]) turn.calls.push_back(parse_openai_call(message["function_call"]));
}

Message parse_openai_message(const Field& message, const RequestPolicy& policy, bool is_last, ToolForms& forms) {
  const std::string role = message["role"].json() == "function" ? "tool" : known_role(message);
  if (role.empty()) message["role"].refuse("must be system, developer, user, assistant or tool");
  Message turn{.role = role};
  turn.name = message["name"].string_or_empty();
  const Field content = message["content"];
  if (content ? role != "tool" : !may_lack_content(role, message)) require_content(content, role);

  if (role == "assistant") {
    read_assistant_fields(message, policy, turn);
  } else if (!message["tool_calls"].items().empty()) {
    message["tool_calls"].refuse("is for assistant messages only");
  } else if (role == "tool") {
    append_result(turn, content, policy);
    turn.call_id = message.first_of({"tool_call_id", "id"}).string_or_empty();
    if (message["tool"]) turn.name = message["tool"].string();
  } else {
    append_content(turn, content, policy, is_last ? UnusableImage::refuse : UnusableImage::replace);
    // An empty text puts a template's own system message out of use.
    if (content.is(Field::Type::string) && content.string().empty()) turn.parts.emplace_back();
    if (role == "system") parse_openai_tools(message["tools"], turn.tools, forms);
  }
  return turn;
}

std::size_t parse_choice_count(const Field& body) {
  constexpr std::size_t most = 128;
  const std::size_t choices = body["n"].count(1, most).value_or(1);
  if (body["best_of"].count(0).value_or(0) > choices) body["best_of"].refuse("above n is not supported");
  return choices;
}

/// vLLM and llama.cpp have fields of their own for it, which must not pass for having been enforced.
void parse_reply_shape(const Field& body, Conversation& conversation) {
  parse_response_format(body["response_format"], conversation);
  const Field outputs = body["structured_outputs"];
  for (const Field& other : {body["grammar"], body["guided_grammar"], body["guided_regex"], body["guided_choice"],
                             outputs["grammar"], outputs["regex"], outputs["choice"], outputs["structural_tag"]}) {
    const bool is_blank =
        other.json().is_string() ? other.json().get_ref<const std::string&>().empty() : other.json().empty();
    if (!is_blank) other.refuse("is not supported; give response_format a schema");
  }
  const Field schema = body.first_of({"guided_json", "json_schema"}).or_else(outputs["json"]);
  if (schema) {
    if (!conversation.schema.empty()) schema.refuse("cannot be enforced beside the schema of response_format");
    conversation.response_format = ResponseFormat::json_schema;
    conversation.schema = schema.is(Field::Type::string) ? schema.string() : write_json(schema.json());
  } else if (outputs["json_object"].boolean() == true && conversation.schema.empty()) {
    conversation.response_format = ResponseFormat::json_object;
  }
}

RawPrompt parse_raw_prompt(const Field& field) {
  RawPrompt prompt;
  if (!field.is(Field::Type::array)) {
    prompt.text = field.nonempty_string();
    return prompt;
  }
  if (field.json().empty()) field.refuse("must not be empty");
  prompt.tokens = parse_token_ids(field);
  return prompt;
}

}  // namespace

Request parse_chat_completion(const Field& body, const RequestPolicy& policy) {
  Request request = parse_generation(body, policy);
  request.choices = parse_choice_count(body);
  const Field logprobs = body["logprobs"];
  if (logprobs.json().is_number()) {
    request.generate.logprobs = body["top_logprobs"].or_else(logprobs).count(0, most_alternatives);
  } else if (logprobs.boolean() == true) {
    request.generate.logprobs = body["top_logprobs"].count(0, most_alternatives).value_or(0);
  }

  Conversation& conversation = request.conversation;
  const std::vector<Field> messages = message_fields(body);
  for (const Field& message : messages) {
    const bool is_last = &message == &messages.back();
    conversation.messages.push_back(parse_openai_message(message, policy, is_last, request.tool_forms));
  }
  parse_openai_tools(body["tools"], conversation.tools, request.tool_forms);
  request.uses_functions = conversation.tools.empty() && !body["functions"].items().empty();
  parse_openai_tools(body["functions"], conversation.tools, request.tool_forms);
  parse_openai_tool_choice(body, conversation);
  if (request.uses_functions) conversation.parallel_calls = false;
  parse_reply_shape(body, conversation);
  parse_thinking(body, policy, policy.thinking, request);
  if (body["continue_final_message"].or_else(messages.back().first_of({"prefix", "partial"})).boolean() == true) {
    continue_last_reply(conversation);
  }
  return request;
}

Request parse_completion(const Field& body, const RequestPolicy& policy) {
  Request request = parse_generation(body, policy, 0);
  request.choices = parse_choice_count(body);
  const Field logprobs = body["logprobs"];
  if (!logprobs.is(Field::Type::boolean)) request.generate.logprobs = logprobs.count(0, most_alternatives);
  if (logprobs.json() == true) request.generate.logprobs = 0;
  request.echo = body["echo"].boolean().value_or(false);
  if (!body["suffix"].string_or_empty().empty()) {
    body["suffix"].refuse("is not supported; write the model's fill-in-the-middle tokens into the prompt");
  }
  Conversation shape;
  parse_reply_shape(body, shape);
  request.generate.schema =
      shape.response_format == ResponseFormat::json_object ? R"({"type":"object"})" : shape.schema;

  const Field prompt = body["prompt"];
  const bool is_several = prompt.is(Field::Type::array) && !prompt.json().empty() && !prompt.json()[0].is_number();
  if (is_several && prompt.json().size() * request.choices > most_choices) {
    prompt.refuse(fmt::format("asks for more than {} replies", most_choices));
  }
  for (const Field& each : is_several ? prompt.items() : std::vector{prompt}) {
    request.prompts.push_back(parse_raw_prompt(each));
    request.prompts.back().adds_start = body["add_special_tokens"].boolean().value_or(true);
  }
  return request;
}

}  // namespace waste::server
