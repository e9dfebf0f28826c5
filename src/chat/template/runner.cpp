#include "chat/template/runner.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "chat/messages.hpp"
#include "chat/template/typescript_tools.hpp"
#include "support/json_items.hpp"
#include "support/strings.hpp"

namespace waste::chat {
namespace {

OrderedJson call_input(const ToolCall& call, const InputStyle& style) {
  OrderedJson arguments = trim(call.arguments).empty() ? "{}" : call.arguments;
  if (!style.arguments_as_text) {
    auto parsed = try_parse_json(arguments.get_ref<const std::string&>());
    if (parsed && parsed->is_object()) arguments = std::move(*parsed);
  }
  return {{"id", call.id}, {"type", "function"}, {"function", {{"name", call.name}, {"arguments", arguments}}}};
}

OrderedJson message_input(const Message& message, const InputStyle& style) {
  OrderedJson input{{"role", role_name(role_of(message))}, {"content", text_of(message)}};
  if (!message.name.empty() && !names_a_role(message.name)) input["name"] = message.name;
  if (!message.reasoning.empty()) input[style.reasoning_key] = message.reasoning;
  if (role_of(message) == Role::tool) input["tool_call_id"] = message.call_id;
  for (const ToolCall& call : message.calls) input["tool_calls"].push_back(call_input(call, style));
  return input;
}

bool points_at_role(std::string_view pointer) {
  return pointer.ends_with("/role") && std::ranges::count(pointer, '/') == 2;
}

}  // namespace

TemplateInput template_input(const Conversation& conversation, const InputStyle& style) {
  TemplateInput input;
  for (const Message& message : conversation.messages) input.messages.push_back(message_input(message, style));
  for (const Tool& tool : conversation.tools) {
    OrderedJson whole = declaration(tool);
    const OrderedJson& function = member(whole, "function");
    if (style.needs_descriptions && function.is_object() && member(function, "description").is_null()) {
      whole["function"]["description"] = "";
    }
    input.tools.push_back(std::move(whole));
  }
  input.opens_reply = conversation.wants_reply;
  if (conversation.thinking || !style.refuses_no_thinking) input.thinking = conversation.thinking;
  if (conversation.thinking) input.effort = conversation.effort;
  return input;
}

TemplateRunner::TemplateRunner(const std::string& source, const ChatTemplate& files)
    : source_(source), template_(source, files.file), now_(files.now) {
  for (const auto& [name, spelling] : files.special_tokens) special_tokens_[name] = spelling;
}

jinja::Text TemplateRunner::run(const TemplateInput& input, const jinja::Limits& limits) const {
  OrderedJson ours = special_tokens_;
  ours["documents"] = nullptr;
  ours["add_generation_prompt"] = input.opens_reply;
  if (input.thinking) {
    ours["enable_thinking"] = *input.thinking;
    ours["thinking"] = *input.thinking;
    ours["thinking_mode"] = *input.thinking ? "enabled" : "disabled";
  }
  const OrderedJson effort = input.effort;

  // A template that reads this comes with a tokenizer class that sorts the tools' keys and supplies it.
  const bool wants_typescript = !input.tools.is_null() && reads("tools_ts_str");
  const OrderedJson sorted_tools =
      wants_typescript ? parse_ordered_json(write_json(input.tools, JsonStyle::sorted), "the tools") : OrderedJson();
  const OrderedJson typescript = typescript_tools(sorted_tools).value_or("");

  std::vector<jinja::Variable> variables{
      {"messages", input.messages, jinja::Origin::client, points_at_role},
      {"tools", wants_typescript ? sorted_tools : input.tools, jinja::Origin::client, {}}};
  if (wants_typescript) variables.push_back({"tools_ts_str", typescript, jinja::Origin::client, {}});
  if (!input.effort.empty()) variables.push_back({"reasoning_effort", effort, jinja::Origin::client, {}});
  for (auto at = ours.cbegin(); at != ours.cend(); ++at) {
    variables.push_back({at.key(), at.value(), jinja::Origin::trusted, {}});
  }
  return template_.render(variables, {limits, now_});
}

}  // namespace waste::chat
