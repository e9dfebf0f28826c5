#include "chat/template/fitting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <iterator>
#include <map>
#include <span>
#include <utility>

#include "chat/messages.hpp"
#include "support/json_items.hpp"
#include "support/strings.hpp"

namespace waste::chat {
namespace {

/// For each result, the index of its call among those of the reply before it: by id, or else the first one left.
/// `results` starts after that reply.
std::vector<std::size_t> calls_answered(const std::vector<ToolCall>& calls, std::span<const Message> results) {
  std::map<std::string_view, std::deque<std::size_t>> by_id;
  for (std::size_t index = 0; index < calls.size(); ++index) by_id[calls[index].id].push_back(index);
  std::vector<std::size_t> answered;
  std::vector<bool> is_taken(calls.size() + 1);
  for (std::size_t at = 0; at < results.size() && role_of(results[at]) == Role::tool; ++at) {
    auto& waiting = by_id[results[at].call_id];
    answered.push_back(waiting.empty() ? calls.size() : waiting.front());
    is_taken[answered.back()] = true;
    if (!waiting.empty()) waiting.pop_front();
  }
  std::size_t next = 0;
  for (std::size_t& index : answered) {
    while (next + 1 < calls.size() && is_taken[next]) ++next;
    if (index == calls.size()) is_taken[index = next] = true;
  }
  return answered;
}

/// Calls visit(result, the call that it answers).
template <class Visit>
void visit_results(std::span<Message> messages, std::size_t reply, const Visit& visit) {
  if (messages[reply].calls.empty()) return;
  std::size_t at = reply;
  for (const std::size_t index : calls_answered(messages[reply].calls, messages.subspan(reply + 1))) {
    visit(messages[++at], index);
  }
}

std::string calls_as_text(const std::vector<ToolCall>& calls, const CallSyntax& syntax, Splices& splices) {
  const bool is_list = syntax.body == CallBody::json_call && syntax.close.empty();
  std::string text;
  for (const ToolCall& call : calls) {
    const std::string arguments = trim(call.arguments).empty() ? "{}" : call.arguments;
    const std::string object = fmt::format(R"({{"name": {}, "arguments": {}}})", write_json(call.name), arguments);
    if (is_list) {
      text += text.empty() ? splices.add(syntax.open) + "[" : ", ";
      text += object;
    } else if (syntax.body == CallBody::json_call) {
      text += fmt::format("{}{}\n{}\n{}", text.empty() ? "" : "\n", splices.add(syntax.open), object,
                          splices.add(syntax.close));
    } else {
      text += splices.add(syntax.open + syntax.name_open) + (syntax.ids == CallIds::numbered ? call.id : call.name);
      text += splices.add(syntax.name_end) + arguments + splices.add(syntax.arguments_end + syntax.close);
    }
  }
  if (is_list) return text + "]";
  return splices.add(syntax.section_open) + text + splices.add(syntax.section_close);
}

void write_calls_as_text(std::span<Message> messages, const CallSyntax& syntax, Splices& splices) {
  for (std::size_t at = 0; at < messages.size(); ++at) {
    if (messages[at].calls.empty()) continue;
    visit_results(messages, at, [&](Message& result, std::size_t call) {
      if (result.name.empty()) result.name = messages[at].calls[call].name;
    });
    messages[at].parts.push_back({calls_as_text(std::exchange(messages[at].calls, {}), syntax, splices)});
  }
}

void declare_tools_as_text(Conversation& conversation, const CallSyntax& syntax, Splices& splices) {
  const ToolCall example{syntax.name_prefix + "NAME:0", "NAME", R"({"KEY": "VALUE"})"};
  const std::string text = fmt::format("You may call these tools:\n{}\n\nCall them in this form:\n{}",
                                       write_tools(std::exchange(conversation.tools, {}), JsonStyle::spaced),
                                       calls_as_text({example}, syntax, splices));
  auto& messages = conversation.messages;
  if (messages.empty() || role_of(messages[0]) != Role::system) {
    messages.insert(messages.begin(), text_message(Role::system, text));
  } else {
    messages[0].parts.push_back({"\n\n" + text});
  }
}

/// Leading system messages become one. The others become a user's, joined to any beside them so that turns alternate.
void fold_system_messages(std::vector<Message>& messages, bool first_stays) {
  bool last_was_moved = false;
  for (Message& message : std::exchange(messages, {})) {
    const bool is_system = role_of(message) == Role::system;
    const bool leads = first_stays && (messages.empty() || role_of(messages.back()) == Role::system);
    const bool is_moved = is_system && !leads;
    if (is_moved) message.role = role_name(Role::user);
    if ((is_system || last_was_moved) && !messages.empty() && role_of(messages.back()) == role_of(message)) {
      messages.back().parts.push_back({"\n\n" + text_of(message)});
    } else {
      messages.push_back(std::move(message));
    }
    last_was_moved = is_moved;
  }
}

/// Each call gets a message of its own, followed by its results.
void serialise_calls(std::vector<Message>& messages) {
  std::vector<Message> given = std::exchange(messages, {});
  for (std::size_t at = 0; at < given.size();) {
    std::vector<std::vector<Message>> results(given[at].calls.size());
    std::size_t next = at + 1;
    visit_results(given, at, [&](Message& result, std::size_t call) {
      results[call].push_back(std::move(result));
      ++next;
    });
    std::vector<ToolCall> calls = std::exchange(given[at].calls, {});
    messages.push_back(std::move(given[at]));
    for (std::size_t call = 0; call < calls.size(); ++call) {
      if (call > 0) messages.push_back({.role = "assistant"});
      messages.back().calls = {std::move(calls[call])};
      std::ranges::move(results[call], std::back_inserter(messages));
    }
    at = next;
  }
}

/// Such as those of a call that was cut short, which a client sends back with every later turn.
void wrap_malformed_arguments(std::vector<Message>& messages) {
  for (Message& message : messages) {
    for (ToolCall& call : message.calls) {
      if (trim(call.arguments).empty() || try_parse_json(call.arguments).value_or(nullptr).is_object()) continue;
      call.arguments = write_json({{"malformed_arguments", call.arguments}}, JsonStyle::spaced);
    }
  }
}

/// A user's messages in a row become one, and so do an assistant's.
void join_repeated_turns(std::vector<Message>& messages) {
  for (Message& message : std::exchange(messages, {})) {
    const bool can_join = role_of(message) == Role::user || role_of(message) == Role::assistant;
    if (!can_join || messages.empty() || role_of(messages.back()) != role_of(message) ||
        !messages.back().calls.empty()) {
      messages.push_back(std::move(message));
      continue;
    }
    Message& joined = messages.back();
    if (!message.parts.empty())
      joined.parts.push_back({fmt::format("{}{}", joined.parts.empty() ? "" : "\n\n", text_of(message))});
    joined.reasoning += message.reasoning;
    joined.calls = std::move(message.calls);
  }
}

}  // namespace

void renumber_calls(Conversation& conversation, const CallSyntax& syntax) {
  if (syntax.ids == CallIds::any) return;
  std::size_t count = 0;
  for (std::size_t at = 0; at < conversation.messages.size(); ++at) {
    std::vector<ToolCall>& calls = conversation.messages[at].calls;
    std::vector<std::string> ids;
    for (const ToolCall& call : calls) {
      const std::string stem = syntax.name_prefix + call.name + ":";
      const bool is_numbered = syntax.ids == CallIds::numbered;
      const bool suits = is_numbered ? call.id.starts_with(stem) : call.id.size() == 9;
      ids.push_back(suits ? call.id : is_numbered ? stem + std::to_string(count) : fmt::format("call{:05}", count));
      ++count;
    }
    visit_results(conversation.messages, at, [&](Message& result, std::size_t call) { result.call_id = ids[call]; });
    for (std::size_t call = 0; call < calls.size(); ++call) calls[call].id = std::move(ids[call]);
  }
}

bool can_write_calls(const CallSyntax& syntax) {
  return syntax.body == CallBody::json || (syntax.body == CallBody::json_call && !syntax.is_bare);
}

void fit_to_template(Conversation& conversation, const TemplateTraits& traits, Splices& splices) {
  const CallSyntax& syntax = traits.grammar.calls;
  if (!traits.malformed_arguments) wrap_malformed_arguments(conversation.messages);
  renumber_calls(conversation, syntax);
  if (!traits.calls) write_calls_as_text(conversation.messages, syntax, splices);
  if (!traits.declarations && !conversation.tools.empty()) declare_tools_as_text(conversation, syntax, splices);
  if (!traits.parallel_calls) serialise_calls(conversation.messages);
  if (!traits.later_system) fold_system_messages(conversation.messages, traits.first_system);
  if (!traits.repeated_roles) join_repeated_turns(conversation.messages);
  if (!traits.text_with_reasoning_and_calls) {
    std::vector<bool> has_all;
    has_all.reserve(conversation.messages.size());
    for (const Message& message : conversation.messages) {
      has_all.push_back(!message.calls.empty() && !message.reasoning.empty() && !text_of(message).empty());
    }
    part_text_from_calls(conversation, has_all);
  }
}

void part_text_from_calls(Conversation& conversation, const std::vector<bool>& which) {
  std::size_t index = 0;
  for (Message& message : std::exchange(conversation.messages, {})) {
    if (which[index++] && !message.calls.empty()) {
      conversation.messages.push_back({.role = message.role, .parts = std::exchange(message.parts, {})});
    }
    conversation.messages.push_back(std::move(message));
  }
}

}  // namespace waste::chat
