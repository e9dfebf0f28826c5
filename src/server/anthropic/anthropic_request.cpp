#include "server/request.hpp"

namespace waste::server {
namespace {

class MessageReader {
 public:
  MessageReader(const RequestPolicy& policy, chat::Conversation& conversation)
      : policy_(policy), conversation_(conversation) {}

  /// A message's tool results become turns of their own, ahead of the rest of it.
  void read(chat::Role role, const Field& content) {
    chat::Turn turn{.role = role};
    const std::size_t turns_before = conversation_.turns.size();
    if (content.json().is_string()) {
      turn.parts.push_back({.text = content.string()});
    } else {
      if (!content) content.refuse("is required");
      if (!content.is(JsonValue::Kind::array)) content.refuse("must be a string or an array of blocks");
      // No blocks are how an empty reply, or no system prompt, is written.
      if (role == chat::Role::user && content.items().empty()) content.refuse("must not be empty");
      for (const Field& block : content.items()) read_block(block, turn);
    }
    if (!turn.parts.empty() || conversation_.turns.size() == turns_before)
      conversation_.turns.push_back(std::move(turn));
  }

 private:
  void read_block(const Field& block, chat::Turn& turn) {
    const std::string& type = block["type"].string();
    const bool replying = turn.role == chat::Role::assistant;
    if (replying && type == "thinking") {
      turn.reasoning += block["thinking"].string();
    } else if (replying && type == "tool_use") {
      turn.calls.push_back({block["id"].string(), block["name"].nonempty_string(),
                            block["input"].expect(JsonValue::Kind::object).json().dump(JsonValue::Style::spaced)});
    } else if (turn.role == chat::Role::user && type == "tool_result") {
      read_result(block);
    } else if (type != "redacted_thinking") {
      turn.parts.push_back(read_part(block));
    }
  }

  void read_result(const Field& block) {
    chat::Turn result{.role = chat::Role::tool, .call_id = block["tool_use_id"].string()};
    const Field content = block["content"];
    if (content.json().is_string()) {
      result.parts.push_back({.text = content.string()});
    } else {
      for (const Field& part : content.items()) result.parts.push_back(read_part(part));
    }
    conversation_.turns.push_back(std::move(result));
  }

  chat::Part read_part(const Field& block) {
    const std::string& type = block["type"].string();
    if (type == "text") return {.text = block["text"].string()};
    if (type != "image") block["type"].refuse("is not a kind of block that is supported here");
    const Field source = block["source"];
    const bool is_base64 = source["type"].string() == "base64";
    return add_image({block, source[is_base64 ? "data" : "url"].string(), is_base64}, policy_, conversation_);
  }

  const RequestPolicy& policy_;
  chat::Conversation& conversation_;
};

/// In OpenAI's shape, which is the one that models are trained on.
JsonValue parse_anthropic_tools(const Field& tools) {
  auto converted = JsonValue::array();
  for (const Field& tool : tools.items()) {
    auto function = JsonValue::object({{"name", tool["name"].nonempty_string()}});
    if (tool["description"]) function.add("description", tool["description"].string());
    function.add("parameters", tool["input_schema"].expect(JsonValue::Kind::object).json());
    converted.push(JsonValue::object({{"type", "function"}, {"function", function}}));
  }
  return converted;
}

/// A last assistant message is the beginning of the reply.
void continue_last_reply(chat::Conversation& conversation) {
  const chat::Turn& last = conversation.turns.back();
  if (last.role != chat::Role::assistant || !last.calls.empty()) return;
  conversation.reply_start = last.text();
  conversation.thinking = false;
  conversation.turns.pop_back();
}

}  // namespace

Request parse_anthropic_message(const Field& body, const RequestPolicy& policy) {
  Request request = parse_generation(Endpoint::messages, body, policy);
  chat::Conversation& conversation = request.conversation;
  MessageReader reader(policy, conversation);
  if (body["system"]) reader.read(chat::Role::system, body["system"]);
  if (body["system"] && conversation.turns[0].text().empty()) conversation.turns.clear();
  for (const Field& message : message_fields(body)) {
    const auto role = chat::parse_role(message["role"].string());
    if (!role || role == chat::Role::tool) message["role"].refuse("must be user or assistant");
    reader.read(*role, message["content"]);
  }

  conversation.thinking = body["thinking"] && body["thinking"]["type"].string() != "disabled";
  const std::string effort = body["output_config"]["effort"].string_or_empty();
  conversation.effort = effort == "low" ? "low" : effort == "medium" || effort == "high" ? "high" : "max";
  continue_last_reply(conversation);

  if (const Field format = body["output_config"]["format"]) {
    conversation.response_format = chat::ResponseFormat::json_schema;
    conversation.schema = format["schema"].json();
  }
  conversation.tools = parse_anthropic_tools(body["tools"]);
  const std::string choice = body["tool_choice"]["type"].string_or_empty();
  if (choice == "any") require_call({}, conversation);
  if (choice == "tool") require_call(body["tool_choice"]["name"].nonempty_string(), conversation);
  if (choice == "none") conversation.tool_choice = chat::ToolChoice::none;
  if (body["tool_choice"] && choice != "any" && choice != "tool" && choice != "none" && choice != "auto") {
    body["tool_choice"]["type"].refuse("must be auto, any, tool or none");
  }
  return request;
}

}  // namespace waste::server
