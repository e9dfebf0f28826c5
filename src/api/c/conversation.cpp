// Conversations and their replies.

#include <fmt/format.h>

#include <string>
#include <vector>

#include "api/c/arguments.hpp"
#include "api/c/handles.hpp"
#include "api/c/structs.hpp"

namespace waste::c_api {
namespace {

static_assert(static_cast<int>(ToolChoice::none) == WASTE_TOOL_CHOICE_NONE &&
              static_cast<int>(ResponseFormat::json_schema) == WASTE_RESPONSE_JSON_SCHEMA &&
              static_cast<int>(StopReason::tool_calls) == WASTE_STOP_TOOL_CALLS);

std::string optional_text(const char* text) { return text == nullptr ? "" : text; }

/// For the structs whose defaults are all zero.
template <class Sized>
Sized read_required(const Sized* given, std::string_view name) {
  return read_sized(required(given, name), Sized{}, name);
}

Conversation& held_by(waste_conversation* conversation) { return required(conversation, "conversation")->conversation; }

Message& last_message(waste_conversation* conversation) {
  std::vector<Message>& messages = held_by(conversation).messages;
  if (messages.empty()) fail(ErrorCode::invalid_argument, "the conversation has no message to add to");
  return messages.back();
}

/// Returns what the callback does.
int deliver_event(const ReplyEvent& event, waste_event_callback on_event, void* user) {
  const std::string reasoning(event.reasoning);
  const std::string text(event.text);
  std::vector<waste_tool_call> calls;
  std::vector<const waste_tool_call*> call_list;
  calls.reserve(event.calls.size());
  for (const ToolCall& call : event.calls) {
    calls.push_back(to_c(call));
    call_list.push_back(&calls.back());
  }
  std::vector<waste_logprob> logprobs;
  for (const auto& [chosen, best] : event.logprobs) {  // of one token at most
    logprobs.push_back({chosen.token, chosen.value});
    for (const Logprob& alternative : best) logprobs.push_back({alternative.token, alternative.value});
  }
  const waste_reply_event c{.size = sizeof c,
                            .reasoning = reasoning.c_str(),
                            .reasoning_bytes = reasoning.size(),
                            .text = text.c_str(),
                            .text_bytes = text.size(),
                            .calls = call_list.data(),
                            .call_count = call_list.size(),
                            .logprobs = logprobs.data(),
                            .logprob_count = logprobs.size(),
                            .prompt_tokens = event.usage.prompt_tokens,
                            .reused_tokens = event.usage.reused_tokens,
                            .reply_tokens = event.usage.reply_tokens,
                            .is_last = event.reason.has_value(),
                            .reason = static_cast<std::int32_t>(event.reason.value_or(StopReason::end_token))};
  return on_event(user, &c);
}

/// Calls `answer` with a C++ callback and a stop token that stand for the C ones.
template <class Answer>
Reply reply_in_events(waste_event_callback on_event, void* user, const waste_stop* stop, waste_stop_reason* reason,
                      const Answer& answer) {
  std::stop_source ending;
  const std::stop_callback forward_stop(token_of(stop), [&] { ending.request_stop(); });
  const auto deliver = [&](const ReplyEvent& event) {
    if (on_event != nullptr && deliver_event(event, on_event, user) != 0) ending.request_stop();
  };
  Reply reply = answer(deliver, ending.get_token());
  if (reason != nullptr) *reason = static_cast<waste_stop_reason>(reply.reason);
  return reply;
}

}  // namespace
}  // namespace waste::c_api

namespace c_api = waste::c_api;

waste_conversation* waste_conversation_create(void) {
  waste_conversation* conversation = nullptr;
  c_api::guarded(nullptr, [&] { conversation = new waste_conversation; });
  return conversation;
}

void waste_conversation_destroy(waste_conversation* conversation) { delete conversation; }

waste_status waste_conversation_configure(waste_conversation* conversation, const waste_conversation_options* options,
                                          waste_error* error) {
  return c_api::guarded(error, [&] {
    const auto c = c_api::read_sized(options, {}, "waste_conversation_options");
    waste::Conversation& held = c_api::held_by(conversation);
    waste::Conversation configured{
        .tool_choice = c_api::enumerator(c.tool_choice, waste::ToolChoice::none, "tool_choice"),
        .required_tool = c_api::optional_text(c.required_tool),
        .response_format = c_api::enumerator(c.response_format, waste::ResponseFormat::json_schema, "response_format"),
        .schema = c_api::optional_text(c.schema),
        .thinking = c.thinking != 0,
        .effort = c_api::optional_text(c.effort),
        .reply_start = c_api::optional_text(c.reply_start),
        .parallel_calls = c.single_call == 0};
    for (const char* name : c_api::array(c.allowed_tools, c.allowed_tool_count, "allowed_tools")) {
      configured.allowed_tools.emplace_back(c_api::required(name, "an allowed tool"));
    }
    configured.messages = std::move(held.messages);
    configured.tools = std::move(held.tools);
    held = std::move(configured);
  });
}

waste_status waste_conversation_add_tool(waste_conversation* conversation, const waste_tool* tool, waste_error* error) {
  return c_api::guarded(error, [&] {
    const waste_tool c = c_api::read_required(tool, "waste_tool");
    c_api::held_by(conversation)
        .tools.push_back({c_api::optional_text(c.name), c_api::optional_text(c.description),
                          c_api::optional_text(c.parameters), c_api::optional_text(c.json), c.strict != 0});
  });
}

waste_status waste_conversation_add_turn(waste_conversation* conversation, const waste_turn* turn, waste_error* error) {
  return c_api::guarded(error, [&] {
    const waste_turn c = c_api::read_required(turn, "waste_turn");
    std::vector<waste::Message>& messages = c_api::held_by(conversation).messages;
    waste::Message message =
        c_api::from_c({c.role, c.text == nullptr ? "" : c.text, c.images, c.image_count}, messages.size());
    message.reasoning = c_api::optional_text(c.reasoning);
    message.call_id = c_api::optional_text(c.call_id);
    message.name = c_api::optional_text(c.name);
    messages.push_back(std::move(message));
  });
}

waste_status waste_conversation_add_part(waste_conversation* conversation, const waste_image* image, const char* text,
                                         waste_error* error) {
  return c_api::guarded(error, [&] {
    std::vector<waste::Part>& parts = c_api::last_message(conversation).parts;
    waste::Part part{c_api::optional_text(text)};
    if (image != nullptr) {
      const std::size_t message = waste_conversation_length(conversation) - 1;
      part.image = c_api::from_c(*image, fmt::format("messages[{}].parts[{}]", message, parts.size()));
    }
    parts.push_back(std::move(part));
  });
}

waste_status waste_conversation_add_call(waste_conversation* conversation, const waste_tool_call* call,
                                         waste_error* error) {
  return c_api::guarded(error, [&] {
    const waste_tool_call c = c_api::read_required(call, "waste_tool_call");
    c_api::last_message(conversation)
        .calls.push_back({c_api::optional_text(c.id), c_api::optional_text(c.name), c_api::optional_text(c.arguments)});
  });
}

size_t waste_conversation_length(const waste_conversation* conversation) {
  return conversation == nullptr ? 0 : conversation->conversation.messages.size();
}

waste_status waste_conversation_erase(waste_conversation* conversation, size_t first, size_t count,
                                      waste_error* error) {
  return c_api::guarded(error, [&] {
    std::vector<waste::Message>& messages = c_api::held_by(conversation).messages;
    if (first > messages.size() || count > messages.size() - first) {
      waste::fail(waste::ErrorCode::invalid_argument, "the conversation has only {} messages", messages.size());
    }
    const auto start = messages.begin() + static_cast<std::ptrdiff_t>(first);
    messages.erase(start, start + static_cast<std::ptrdiff_t>(count));
  });
}

int waste_conversation_call(const waste_conversation* conversation, size_t message, size_t index,
                            waste_tool_call* call) {
  return c_api::guarded(nullptr, [&] {
           const waste::ToolCall& found =
               c_api::required(conversation, "conversation")->conversation.messages.at(message).calls.at(index);
           c_api::write_sized(c_api::to_c(found), call, c_api::caller_size(call, "waste_tool_call"));
         }) == WASTE_OK;
}

waste_status waste_session_reply(waste_session* session, waste_conversation* conversation,
                                 const waste_generate_options* options, waste_event_callback on_event, void* user,
                                 const waste_stop* stop, waste_stop_reason* reason, waste_error* error) {
  return c_api::guarded(error, [&] {
    waste::Conversation& held = c_api::held_by(conversation);
    waste::Session& used = c_api::required(session, "session")->session;
    const auto answer = [&](const auto& deliver, const std::stop_token& ending) {
      return used.reply(held, c_api::from_c(options), deliver, ending);
    };
    waste::Message message = c_api::reply_in_events(on_event, user, stop, reason, answer).message();
    message.text.insert(0, held.reply_start);
    held.messages.push_back(std::move(message));
    held.reply_start.clear();
  });
}

waste_status waste_session_complete(waste_session* session, const int32_t* tokens, size_t count,
                                    const waste_generate_options* options, waste_event_callback on_event, void* user,
                                    const waste_stop* stop, waste_stop_reason* reason, waste_error* error) {
  return c_api::guarded(error, [&] {
    const auto prompt = c_api::array(tokens, count, "tokens");
    waste::Session& used = c_api::required(session, "session")->session;
    c_api::reply_in_events(on_event, user, stop, reason, [&](const auto& deliver, const std::stop_token& ending) {
      return used.reply_to({.tokens = {prompt.begin(), prompt.end()}}, c_api::from_c(options), deliver, ending);
    });
  });
}
