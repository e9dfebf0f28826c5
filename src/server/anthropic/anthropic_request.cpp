#include <algorithm>

#include "server/request.hpp"

namespace waste::server {
namespace {

class MessageReader {
 public:
  MessageReader(const RequestPolicy& policy, Conversation& conversation)
      : policy_(policy), conversation_(conversation) {}

  /// A message's tool results become turns of their own, ahead of the rest of it.
  void read(const std::string& role, const Field& content) {
    Message turn{.role = role};
    const std::size_t turns_before = conversation_.messages.size();
    if (content.json().is_string()) {
      turn.parts.push_back({.text = content.string()});
    } else {
      if (!content) content.refuse("is required");
      if (!content.is(Field::Type::array)) content.refuse("must be a string or an array of blocks");
      // No blocks are how an empty reply, or no system prompt, is written.
      if (role == "user" && content.items().empty()) content.refuse("must not be empty");
      for (const Field& block : content.items()) read_block(block, turn);
    }
    if (!turn.parts.empty() || conversation_.messages.size() == turns_before)
      conversation_.messages.push_back(std::move(turn));
  }

 private:
  void read_block(const Field& block, Message& turn) {
    const std::string& type = block["type"].string();
    const bool replying = turn.role == "assistant";
    if (replying && type == "thinking") {
      turn.reasoning += block["thinking"].string();
    } else if (replying && type == "tool_use") {
      turn.calls.push_back({block["id"].string(), block["name"].nonempty_string(),
                            write_json(block["input"].expect(Field::Type::object).json(), JsonStyle::spaced)});
    } else if (turn.role == "user" && type == "tool_result") {
      read_result(block);
    } else if (type != "redacted_thinking") {
      turn.parts.push_back(read_part(block));
    }
  }

  void read_result(const Field& block) {
    Message result{.role = "tool", .call_id = block["tool_use_id"].string()};
    const Field content = block["content"];
    if (content.json().is_string()) {
      result.parts.push_back({.text = content.string()});
    } else {
      for (const Field& part : content.items()) result.parts.push_back(read_part(part));
    }
    conversation_.messages.push_back(std::move(result));
  }

  Part read_part(const Field& block) {
    const std::string& type = block["type"].string();
    if (type == "text") return {.text = block["text"].string()};
    if (type != "image") block["type"].refuse("is not a kind of block that is supported here");
    const Field source = block["source"];
    const bool is_base64 = source["type"].string() == "base64";
    return {.image = policy_.load_image({block, source[is_base64 ? "data" : "url"].string(), is_base64})};
  }

  const RequestPolicy& policy_;
  Conversation& conversation_;
};

std::vector<Tool> parse_anthropic_tools(const Field& field) {
  std::vector<Tool> tools;
  for (const Field& tool : field.items()) {
    tools.push_back({tool["name"].nonempty_string(), tool["description"].string_or_empty(),
                     write_json(tool["input_schema"].expect(Field::Type::object).json())});
  }
  return tools;
}

bool is_blank(const Part& part) { return part.text.empty() && !part.image; }

/// A last assistant message is the beginning of the reply.
void continue_last_reply(Conversation& conversation) {
  const Message& last = conversation.messages.back();
  if (last.role != "assistant" || !last.calls.empty()) return;
  for (const Part& part : last.parts) {
    if (part.image) throw ApiError(400, "a reply cannot begin with an image", part.image->name);
    conversation.reply_start += part.text;
  }
  conversation.thinking = false;
  conversation.messages.pop_back();
}

}  // namespace

Request parse_anthropic_message(const Field& body, const RequestPolicy& policy) {
  Request request = parse_generation(Endpoint::messages, body, policy);
  Conversation& conversation = request.conversation;
  MessageReader reader(policy, conversation);
  if (body["system"]) reader.read("system", body["system"]);
  if (body["system"] && std::ranges::all_of(conversation.messages[0].parts, is_blank)) conversation.messages.clear();
  for (const Field& message : message_fields(body)) {
    const std::string role = known_role(message);
    if (role.empty() || role == "tool") message["role"].refuse("must be user or assistant");
    reader.read(role, message["content"]);
  }

  conversation.thinking = body["thinking"] && body["thinking"]["type"].string() != "disabled";
  const std::string effort = body["output_config"]["effort"].string_or_empty();
  conversation.effort = policy.effort_for(effort == "medium" && !policy.knows_effort(effort) ? "high" : effort);
  continue_last_reply(conversation);

  if (const Field format = body["output_config"]["format"]) {
    conversation.response_format = ResponseFormat::json_schema;
    conversation.schema = write_json(format["schema"].expect(Field::Type::object).json());
  }
  conversation.tools = parse_anthropic_tools(body["tools"]);
  const std::string choice = body["tool_choice"]["type"].string_or_empty();
  if (choice == "any") conversation.tool_choice = ToolChoice::required;
  if (choice == "tool") conversation.required_tool = body["tool_choice"]["name"].nonempty_string();
  if (choice == "none") conversation.tool_choice = ToolChoice::none;
  if (body["tool_choice"] && choice != "any" && choice != "tool" && choice != "none" && choice != "auto") {
    body["tool_choice"]["type"].refuse("must be auto, any, tool or none");
  }
  return request;
}

}  // namespace waste::server
