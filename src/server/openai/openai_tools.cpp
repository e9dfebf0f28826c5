#include "server/openai/openai_tools.hpp"

#include <fmt/format.h>

#include "support/json_items.hpp"
#include "support/strings.hpp"

namespace waste::server {
namespace {

std::string name_in_space(const std::string& space, const std::string& name) {
  if (space.empty() || space == "functions") return name;
  return fmt::format("{}{}{}", space, space.ends_with('_') || name.starts_with('_') ? "" : "__", name);
}

/// Chat nests what the Responses protocol has at the top.
Field details_of(const Field& tool) { return tool.first_of({"function", "custom"}).or_else(tool); }

std::string model_name_of(const Field& tool) {
  return name_in_space(tool["namespace"].string_or_empty(), details_of(tool)["name"].nonempty_string());
}

Tool custom_tool(const Field& details, std::string name) {
  Tool tool{.name = std::move(name)};
  tool.description = details["description"].string_or_empty();
  tool.strict = true;
  OrderedJson input{{"type", "string"}};
  const Field grammar = details["format"]["grammar"].or_else(details["format"]);
  if (grammar["syntax"].json() == "regex") {
    input["pattern"] = fmt::format("^(?:{})$", grammar["definition"].string());
  } else if (grammar["definition"]) {
    if (grammar["syntax"].json() != "lark") grammar["syntax"].refuse("must be lark or regex");
    input["format"] = "lark";
    input["description"] = fmt::format("// Text that follows this grammar:\n{}", grammar["definition"].string());
  }
  tool.parameters = write_json({{"type", "object"},
                                {"properties", {{"input", std::move(input)}}},
                                {"required", OrderedJson::array({"input"})},
                                {"additionalProperties", false}});
  return tool;
}

Tool function_tool(const Field& details, std::string name) {
  Tool tool{.name = std::move(name)};
  tool.description = details["description"].string_or_empty();
  if (const Field parameters = details.first_of({"parameters", "input_schema"})) {
    tool.parameters = write_json(parameters.expect(Field::Type::object).json());
  }
  tool.strict = details["strict"].boolean().value_or(false);
  return tool;
}

void add_tools(const Field& list, const std::string& space, std::vector<Tool>& tools, ToolForms& forms) {
  for (const Field& tool : list.items()) {
    const std::string type = tool.expect(Field::Type::object)["type"].string_or_empty();
    if (type == "namespace") add_tools(tool["tools"], tool["name"].nonempty_string(), tools, forms);
    if (type != "function" && type != "custom" && !type.empty()) continue;
    const Field details = details_of(tool);
    const std::string& own_name = details["name"].nonempty_string();
    const std::string name = name_in_space(space, own_name);
    if (type == "custom" || !space.empty()) forms[name] = {own_name, space, type == "custom"};
    if (type == "custom") {
      tools.push_back(custom_tool(details, name));
    } else if (tool["function"] && space.empty()) {
      tools.emplace_back().json = write_json(tool.json());  // as the model was trained on it, whatever else it holds
    } else {
      tools.push_back(function_tool(details, name));
    }
  }
}

ToolChoice parse_choice_word(const Field& field) {
  const std::string word = field.string_or_empty();
  if (word == "required" || word == "any") return ToolChoice::required;
  if (word == "none") return ToolChoice::none;
  if (!word.empty() && word != "auto") field.refuse("must be auto, none, required or an object that names a tool");
  return ToolChoice::automatic;
}

void parse_allowed_tools(const Field& allowed, Conversation& conversation) {
  conversation.tool_choice = parse_choice_word(allowed["mode"]);
  for (const Field& tool : allowed["tools"].expect(Field::Type::array).items()) {
    if (details_of(tool)["name"]) conversation.allowed_tools.push_back(model_name_of(tool));
  }
  if (!conversation.allowed_tools.empty()) return;
  if (conversation.tool_choice == ToolChoice::required) allowed["tools"].refuse("has no tool that can be called here");
  conversation.tool_choice = ToolChoice::none;
}

/// Of the first character of a JSON string's rest. The halves of a surrogate pair go together.
std::size_t escape_length(std::string_view rest) {
  if (!rest.starts_with("\\u")) return rest.starts_with('\\') ? 2 : 1;
  const std::string digits = ascii_lower(rest.substr(2, 2));
  const bool opens_pair = digits >= "d8" && digits <= "db" && rest.size() >= 6;
  return opens_pair && std::string_view("\\u").starts_with(rest.substr(6, 2)) ? 12 : 6;
}

}  // namespace

void parse_openai_tools(const Field& list, std::vector<Tool>& tools, ToolForms& forms) {
  add_tools(list, {}, tools, forms);
}

void parse_openai_tool_choice(const Field& body, Conversation& conversation) {
  conversation.parallel_calls = body["parallel_tool_calls"].boolean().value_or(true);
  const Field choice = body.first_of({"tool_choice", "function_call"});
  if (!choice.is(Field::Type::object)) {
    conversation.tool_choice = parse_choice_word(choice);
  } else if (choice["type"].json() == "allowed_tools") {
    parse_allowed_tools(choice["allowed_tools"].or_else(choice), conversation);
  } else if (details_of(choice)["name"] || choice["type"].json() == "function") {
    conversation.tool_choice = ToolChoice::required;
    conversation.required_tool = model_name_of(choice);
  } else {
    conversation.tool_choice = parse_choice_word(choice["type"].expect(Field::Type::string));
  }
}

void parse_response_format(const Field& format, Conversation& conversation) {
  if (!format || format["type"].json() == "text") return;
  const std::string type = format["type"].string_or_empty();
  if (type != "json_schema" && type != "json_object") format["type"].refuse("must be text, json_object or json_schema");
  const Field wrapper = format["json_schema"];
  const Field schema = wrapper.first_of({"schema", "json_schema"}).or_else(wrapper).or_else(format["schema"]);
  if (!schema && type == "json_schema") wrapper.refuse("is required");
  conversation.response_format = schema ? ResponseFormat::json_schema : ResponseFormat::json_object;
  if (schema) conversation.schema = write_json(schema.json());
}

ToolCall parse_openai_call(const Field& call) {
  const Field details = details_of(call);
  ToolCall parsed;
  parsed.id = call.first_of({"call_id", "id"}).string_or_empty();
  parsed.name = model_name_of(call);
  const Field arguments = details["arguments"];
  if (!arguments && details["input"]) {
    parsed.arguments = write_json({{"input", details["input"].string()}}, JsonStyle::spaced);
  } else if (arguments.is(Field::Type::object)) {
    parsed.arguments = write_json(arguments.json(), JsonStyle::spaced);
  } else {
    parsed.arguments = arguments.string_or_empty();
  }
  return parsed;
}

ToolForm form_of(const ToolForms& forms, const std::string& name) {
  const auto found = forms.find(name);
  return found == forms.end() ? ToolForm{name} : found->second;
}

std::string CustomInput::add(std::string_view arguments) {
  if (place_ == Place::after) return {};
  unread_ += arguments;
  if (place_ == Place::before) {
    const std::size_t quote = unread_.find('"', unread_.find(':'));
    if (quote == std::string::npos) return {};
    unread_.erase(0, quote + 1);
    place_ = Place::inside;
  }
  std::size_t end = 0;
  while (end < unread_.size() && unread_[end] != '"') {
    const std::size_t length = escape_length(std::string_view(unread_).substr(end));
    if (end + length > unread_.size()) break;
    end += length;
  }
  if (end < unread_.size() && unread_[end] == '"') place_ = Place::after;
  const auto text = try_parse_json(fmt::format("\"{}\"", unread_.substr(0, end)));
  unread_.erase(0, end);
  return text ? text->get<std::string>() : std::string();
}

}  // namespace waste::server
