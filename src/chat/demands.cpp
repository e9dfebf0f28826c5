#include "chat/demands.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "chat/messages.hpp"
#include "chat/validation.hpp"
#include "grammar/matcher.hpp"
#include "waste/error.hpp"

namespace waste::chat {
namespace {

using grammar::Rigour;
using grammar::Schema;

Schema any_object() { return {OrderedJson{{"type", "object"}}, Rigour::whole, "schema"}; }

bool describes_object(const Schema& schema) {
  return std::ranges::count(schema.nodes()[0], grammar::Kind::object, &grammar::Shape::kind) > 0;
}

Schema parameters_of(const OrderedJson& function, bool is_strict, const std::string& field) {
  const OrderedJson& given = member(function, "parameters");
  if (is_strict) {
    Schema schema(given.is_null() ? OrderedJson{{"additionalProperties", false}} : given, Rigour::whole, field);
    if (!describes_object(schema)) refuse(field, "must describe an object, by its \"type\"");
    return schema;
  }
  try {
    Schema schema(given, Rigour::structure, field);
    return describes_object(schema) ? schema : any_object();
  } catch (const Error&) {
    return any_object();  // the client did not ask for its schema to be enforced, so it need not be sound
  }
}

}  // namespace

std::string CallableTool::arguments(const std::function<std::string(const grammar::Shape&)>& write) const {
  std::vector<std::string> choices;
  for (const grammar::Shape& shape : parameters.nodes()[0]) {
    if (shape.kind == grammar::Kind::object) choices.push_back(write(shape));
  }
  return grammar::one_of(choices);
}

Demands::Demands(const Conversation& conversation)
    : must_call(conversation.tool_choice == ToolChoice::required),
      parallel_calls(conversation.parallel_calls),
      reply_start(conversation.reply_start) {
  std::vector<const Tool*> tools;
  tools.reserve(conversation.tools.size());
  for (const Tool& tool : conversation.tools) tools.push_back(&tool);
  for (const Message& message : conversation.messages) {
    for (const Tool& tool : message.tools) tools.push_back(&tool);
  }

  const std::set<std::string> allowed(conversation.allowed_tools.begin(), conversation.allowed_tools.end());
  for (std::size_t index = 0; index < tools.size(); ++index) {
    const OrderedJson whole = declaration(*tools[index]);
    const OrderedJson& function = whole.contains("function") ? whole["function"] : whole;
    if (!member(function, "name").is_string()) continue;
    std::string name = grammar::unescaped(member(function, "name").get_ref<const std::string&>());
    if (conversation.tool_choice == ToolChoice::none || !(allowed.empty() || allowed.contains(name)) ||
        !(conversation.required_tool.empty() || conversation.required_tool == name)) {
      barred.push_back(std::move(name));
      continue;
    }
    const bool is_strict =
        tools[index]->strict || member(function, "strict") == true || member(whole, "strict") == true;
    Schema parameters = parameters_of(function, is_strict, fmt::format("tools[{}].parameters", index));
    callable.push_back({std::move(name), std::move(parameters)});
  }
  if (must_call && callable.empty()) refuse("tool_choice", "requires a call, but there is no tool that may be called");

  if (conversation.response_format == ResponseFormat::json_object) format = any_object();
  if (conversation.response_format == ResponseFormat::json_schema) {
    format.emplace(parse_ordered_json(conversation.schema, "schema"), Rigour::whole, "schema");
  }
}

std::string Demands::json(grammar::Rules& rules) const {
  // Where no names are forced, or the client began the reply, the spacing is not ours to choose.
  const bool names_nothing = std::ranges::all_of(format->nodes()[0], [](const grammar::Shape& shape) {
    return shape.kind == grammar::Kind::object && shape.properties.empty();
  });
  return grammar::ValueRules(rules, *format, {.is_spacing_free = names_nothing || !reply_start.empty()}).value();
}

void Demands::finish(grammar::Rules& rules, const std::string& root, grammar::Constraint& constraint) const {
  constraint.ebnf = rules.finish(root, callable.empty() ? "schema" : "tools");
  if (!format || must_call || reply_start.empty()) return;
  constraint.written = reply_start;
  if (!grammar::can_begin(constraint.ebnf, reply_start))
    refuse("reply_start", "cannot begin the JSON that is asked for");
}

grammar::Constraint plain_constraint(const Demands& demands) {
  grammar::Constraint constraint;
  grammar::Rules rules;
  if (demands.format) demands.finish(rules, demands.json(rules), constraint);
  return constraint;
}

}  // namespace waste::chat
