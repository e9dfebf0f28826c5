#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "server/content.hpp"
#include "server/openai/openai_tools.hpp"
#include "server/responses/responses.hpp"
#include "support/base64.hpp"
#include "support/utf8.hpp"

namespace waste::server {
namespace {

/// A request's items after those of the response that it follows, with references resolved.
class InputItems {
 public:
  InputItems(const Field& body, const RequestPolicy& policy, ResponseStore& store) : policy_(policy), store_(store) {
    if (!body["previous_response_id"].string_or_empty().empty()) add_previous(body["previous_response_id"]);
    const Field input = body["input"];
    if (input.is(Field::Type::string)) {
      items_.emplace_back(keep({{"role", "user"}, {"content", input.string()}}), input.path());
    } else {
      if (input && !input.is(Field::Type::array)) input.refuse("must be a string or an array of items");
      for (const Field& item : input.items()) items_.push_back(resolved(item.expect(Field::Type::object)));
    }
    if (items_.empty()) input.refuse(input ? "must not be empty" : "is required");
  }

  const std::vector<Field>& all() const { return items_; }

  std::string text() const {
    std::string json;
    for (const Field& item : items_) json.append(json.empty() ? "[" : ",").append(write_json(item.json()));
    return json += ']';
  }

 private:
  const OrderedJson& keep(OrderedJson value) { return kept_.emplace_back(std::move(value)); }

  const OrderedJson& read_stored(const std::string& text) {
    if (policy_.reserve) policy_.reserve(text.size());
    return keep(parse_ordered_json(text, "the stored conversation"));
  }

  void add_previous(const Field& id) {
    const auto previous = store_.find(id.string());
    if (!previous) {
      id.refuse("names a response that is not stored, or no longer; send the whole conversation as input",
                "previous_response_not_found");
    }
    for (const OrderedJson* list : {&read_stored(previous->input), &output_of(*previous)}) {
      for (const OrderedJson& item : *list) items_.emplace_back(item, id.path());
    }
  }

  const OrderedJson& output_of(const StoredResponse& response) {
    const OrderedJson*& output = outputs_[response.id];
    if (output == nullptr) output = &read_stored(response.output);
    return *output;
  }

  Field resolved(const Field& item) {
    const bool is_reference = item["type"] ? item["type"].json() == "item_reference" : item["id"] && !item["role"];
    if (!is_reference) return item;
    const std::string& id = item["id"].string();
    const std::size_t digits = id.find('_') + 1;
    const auto response =
        store_.find(fmt::format("{}{}", response_id_prefix, id.substr(digits, id.rfind('_') - digits)));
    if (response) {
      for (const OrderedJson& each : output_of(*response)) {
        if (member(each, "id") == id) return Field(each, item.path());
      }
    }
    if (id.starts_with("rs_")) return Field(keep({{"type", "reasoning"}}), item.path());
    return Field(keep({{"role", "assistant"}, {"content", placeholder("an earlier reply")}}), item.path());
  }

  const RequestPolicy& policy_;
  ResponseStore& store_;
  std::deque<OrderedJson> kept_;
  std::map<std::string, const OrderedJson*> outputs_;  ///< by response
  std::vector<Field> items_;
};

std::string reasoning_of(const Field& item) {
  const std::string sealed = item["encrypted_content"].string_or_empty();
  if (sealed.starts_with(sealed_reasoning_prefix)) {
    return repair_utf8(decode_base64(std::string_view(sealed).substr(sealed_reasoning_prefix.size())).value_or(""));
  }
  std::string text;
  for (const char* key : {"content", "summary"}) {
    for (const Field& part : item[key].one_or_more()) {
      if (!text.empty()) text += "\n\n";
      text += part.is(Field::Type::string) ? part.string() : part["text"].string_or_empty();
    }
    if (!text.empty()) break;
  }
  return text;
}

/// Gathers items into messages: a reply's reasoning, text and calls are one.
class ItemReader {
 public:
  ItemReader(const RequestPolicy& policy, Request& request)
      : policy_(policy), request_(request), messages_(request.conversation.messages) {}

  void read(const Field& item, bool is_last) {
    const std::string type = item["type"] ? item["type"].string() : "message";
    if (type == "message") {
      read_message(item, is_last);
    } else if (type == "reasoning") {
      read_reasoning(reasoning_of(item));
    } else if (type == "function_call" || type == "custom_tool_call") {
      reply().calls.push_back(parse_openai_call(item));
    } else if (type == "function_call_output" || type == "custom_tool_call_output") {
      read_result(item);
    } else if (type == "additional_tools" || type == "tool_search_output") {
      Message declaration{.role = "system"};
      parse_openai_tools(item["tools"], declaration.tools, request_.tool_forms);
      if (!declaration.tools.empty()) messages_.push_back(std::move(declaration));
    } else {
      read_foreign(item, type);
    }
  }

 private:
  Message& turn(const char* role) {
    if (messages_.empty() || messages_.back().role != role) messages_.push_back({.role = role});
    return messages_.back();
  }

  Message& reply() { return turn("assistant"); }

  void read_message(const Field& item, bool is_last) {
    const std::string role = known_role(item);
    if (role.empty() || role == "tool") item["role"].refuse("must be system, developer, user or assistant");
    require_content(item["content"], role);
    if (role == "assistant") return append_content(reply(), item["content"], policy_);
    messages_.push_back({.role = role});
    append_content(messages_.back(), item["content"], policy_,
                   is_last ? UnusableImage::refuse : UnusableImage::replace);
  }

  void read_reasoning(const std::string& text) {
    if (!text.empty()) reply().reasoning += text;
  }

  void read_result(const Field& item) {
    Message result{.role = "tool"};
    result.call_id = item["call_id"].string_or_empty();
    append_result(result, item["output"], policy_);
    // A result of no call is news from elsewhere, for which no chat format has a place among a tool's.
    const bool follows_call =
        !messages_.empty() && (messages_.back().role == "tool" || !messages_.back().calls.empty());
    if (!follows_call) {
      result.role = "user";
      result.call_id.clear();
    }
    messages_.push_back(std::move(result));
  }

  /// The work of a tool that is not offered here, or of another server.
  void read_foreign(const Field& item, const std::string& type) {
    const Field substance = item.first_of({"output", "action", "operation", "arguments", "queries"});
    Message& message = type.ends_with("_call") ? reply() : turn("user");
    if (!substance) return append_text(message, placeholder(fmt::format("an item of type {}", type)));
    append_text(message, fmt::format("[{}] ", type));
    append_result(message, substance, policy_);
  }

  const RequestPolicy& policy_;
  Request& request_;
  std::vector<Message>& messages_;
};

std::string repeated_settings(const Field& body) {
  OrderedJson settings{{"tools", OrderedJson::array()},     {"tool_choice", "auto"},
                       {"parallel_tool_calls", true},       {"text", {{"format", {{"type", "text"}}}}},
                       {"metadata", OrderedJson::object()}, {"store", true},
                       {"truncation", "disabled"}};
  for (const char* key : {"tools", "tool_choice", "parallel_tool_calls", "text", "metadata", "store", "instructions",
                          "previous_response_id", "max_output_tokens", "reasoning", "temperature", "top_p"}) {
    if (body[key] || !settings.contains(key)) settings[key] = body[key].json();
  }
  return write_json(settings);
}

void refuse_hosted_features(const Field& body) {
  if (body["background"].boolean() == true) body["background"].refuse("is not supported; stream the response");
  if (body["conversation"]) body["conversation"].refuse("is not supported; use previous_response_id");
  if (body["prompt"]) body["prompt"].refuse("names a template that only OpenAI's servers hold; send instructions");
  body["n"].count(1, 1);
}

}  // namespace

Parsed parse_response_request(const Field& body, const RequestPolicy& policy, ResponseStore& store) {
  Request request = parse_generation(body, policy);
  refuse_hosted_features(body);
  Conversation& conversation = request.conversation;
  Message instructions{.role = "system"};
  append_text(instructions, body["instructions"].string_or_empty());
  if (!instructions.parts.empty()) conversation.messages.push_back(std::move(instructions));

  const InputItems items(body, policy, store);
  ItemReader reader(policy, request);
  for (const Field& item : items.all()) reader.read(item, &item == &items.all().back());
  if (conversation.messages.empty()) body["input"].refuse("has no message");
  parse_openai_tools(body["tools"], conversation.tools, request.tool_forms);
  parse_openai_tool_choice(body, conversation);
  parse_response_format(body["text"]["format"].or_else(body["response_format"]), conversation);
  parse_thinking(body, policy, policy.thinking, request);

  const auto includes = [&](const char* what) {
    return std::ranges::any_of(body["include"].items(), [&](const Field& each) { return each.json() == what; });
  };
  if (includes("message.output_text.logprobs")) {
    request.generate.logprobs = body["top_logprobs"].count(0, most_alternatives).value_or(0);
  }
  ResponseForm form;
  form.model = policy.model;
  form.settings = repeated_settings(body);
  form.tools = request.tool_forms;
  const OrderedJson& summary = member(body["reasoning"].json(), "summary");
  form.summarises = summary.is_string() && summary != "none";
  form.seals = includes("reasoning.encrypted_content");
  form.has_logprobs = request.generate.logprobs.has_value();
  if (body["store"].boolean() != false) {
    form.store = &store;
    form.input = items.text();
  }
  auto responder = make_responses_responder(std::move(form));
  return {std::move(request), std::move(responder)};
}

}  // namespace waste::server
