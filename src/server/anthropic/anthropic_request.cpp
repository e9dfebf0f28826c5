#include <fmt/format.h>

#include "server/content.hpp"
#include "server/request.hpp"

namespace waste::server {
namespace {

/// No image is ever refused: clients join a message that was refused to the next one, which would then fail too.
class MessageReader {
 public:
  MessageReader(const RequestPolicy& policy, Conversation& conversation)
      : policy_(policy), conversation_(conversation) {}

  /// A message's tool results become turns of their own, ahead of the rest of it.
  void read(const std::string& role, const Field& content) {
    require_content(content, role);
    Message turn{.role = role};
    const std::size_t turns_before = conversation_.messages.size();
    for (const Field& block : content.one_or_more()) read_block(block, turn);
    if (!turn.parts.empty() || conversation_.messages.size() == turns_before) {
      conversation_.messages.push_back(std::move(turn));
    }
  }

 private:
  void read_block(const Field& block, Message& turn) {
    const OrderedJson& type = member(block.json(), "type");
    const bool replying = turn.role == "assistant";
    if (type == "thinking" || type == "redacted_thinking") {
      if (replying) turn.reasoning += block["thinking"].string_or_empty();
    } else if (replying && type == "tool_use") {
      const Field input = block["input"];
      turn.calls.push_back(
          {block["id"].string(), block["name"].nonempty_string(),
           input.json().is_structured() ? write_json(input.json(), JsonStyle::spaced) : input.string_or_empty()});
    } else if (turn.role == "user" && type == "tool_result") {
      read_result(block);
    } else if (type == "server_tool_use" || type == "mcp_tool_use") {
      append_text(turn, fmt::format("[{} was called with {}]", block["name"].string(),
                                    write_json(block["input"].json(), JsonStyle::spaced)));
    } else if (type.is_string() && block["type"].string().ends_with("_tool_result")) {
      append_result(turn, block["content"], policy_);
    } else if (type == "compaction") {
      append_content(turn, block["content"], policy_);
    } else {
      append_part(turn, block, policy_);
    }
  }

  void read_result(const Field& block) {
    Message result{.role = "tool"};
    result.call_id = block["tool_use_id"].string();
    // No chat format has a place for the flag.
    if (block["is_error"].boolean() == true) append_text(result, "Error: ");
    append_result(result, block["content"], policy_);
    conversation_.messages.push_back(std::move(result));
  }

  const RequestPolicy& policy_;
  Conversation& conversation_;
};

/// The client runs these, and sends no schema since Anthropic's models know them. Empty for any other.
std::string implied_schema(std::string_view type) {
  if (type.starts_with("bash_")) {
    return R"({"type":"object","properties":{"command":{"type":"string"},"restart":{"type":"boolean"}}})";
  }
  if (!type.starts_with("text_editor_")) return {};
  return R"({"type":"object","properties":{"command":{"enum":["view","create","str_replace","insert"]},)"
         R"("path":{"type":"string"},"file_text":{"type":"string"},"old_str":{"type":"string"},)"
         R"("new_str":{"type":"string"},"insert_line":{"type":"integer"},"insert_text":{"type":"string"},)"
         R"("view_range":{"type":"array","items":{"type":"integer"}}},"required":["command","path"]})";
}

/// Tools that Anthropic's servers would run are left out.
std::vector<Tool> parse_anthropic_tools(const Field& field) {
  std::vector<Tool> tools;
  for (const Field& given : field.items()) {
    const std::string type = given["type"].string_or_empty();
    const Field schema = given["input_schema"];
    Tool tool;
    tool.parameters = schema ? write_json(schema.expect(Field::Type::object).json()) : implied_schema(type);
    if (tool.parameters.empty() && !type.empty() && type != "custom") continue;
    tool.name = given["name"].nonempty_string();
    tool.description = given["description"].string_or_empty();
    tool.strict = given["strict"].boolean().value_or(false);
    tools.push_back(std::move(tool));
  }
  return tools;
}

void parse_anthropic_tool_choice(const Field& choice, Conversation& conversation) {
  if (!choice) return;
  const bool is_word = choice.is(Field::Type::string);
  const Field type = is_word ? choice : choice["type"];
  if (type.string() == "any" || type.string() == "required") {
    conversation.tool_choice = ToolChoice::required;
  } else if (type.string() == "tool") {
    conversation.required_tool = choice["name"].nonempty_string();
  } else if (type.string() == "none") {
    conversation.tool_choice = ToolChoice::none;
  } else if (type.string() != "auto") {
    type.refuse("must be auto, any, tool or none");
  }
  conversation.parallel_calls = is_word || choice["disable_parallel_tool_use"].boolean() != true;
}

}  // namespace

Request parse_anthropic_message(const Field& body, const RequestPolicy& policy) {
  Request request = parse_generation(body, policy, 0);
  body["n"].count(1, 1);
  Conversation& conversation = request.conversation;
  MessageReader reader(policy, conversation);
  if (body["system"]) reader.read("system", body["system"]);
  if (body["system"] && conversation.messages[0].parts.empty()) conversation.messages.clear();
  for (const Field& message : message_fields(body)) {
    const std::string role = known_role(message);
    if (role.empty() || role == "tool") message["role"].refuse("must be user or assistant");
    reader.read(role, message["content"]);
  }
  parse_thinking(body, policy, false, request);
  continue_last_reply(conversation);

  if (const Field format = body["output_config"]["format"].or_else(body["output_format"])) {
    conversation.response_format = ResponseFormat::json_schema;
    conversation.schema = write_json(format["schema"].expect(Field::Type::object).json());
  }
  conversation.tools = parse_anthropic_tools(body["tools"]);
  parse_anthropic_tool_choice(body["tool_choice"], conversation);
  return request;
}

}  // namespace waste::server
