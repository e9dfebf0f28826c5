#pragma once

#include "chat/formats.hpp"
#include "tests/text/vocabularies.hpp"

namespace waste::test {

/// Has the control tokens of every format but the two by which Kimi's are recognised, unless they are in `more`.
inline text::Vocabulary chat_vocabulary(std::vector<std::string> more = {"<|end_of_msg|>", "<|im_middle|>"}) {
  for (const char* name : {"open",
                           "close",
                           "sep",
                           "media_begin",
                           "media_content",
                           "media_pad",
                           "media_end",
                           "im_start",
                           "im_end",
                           "im_system",
                           "im_user",
                           "im_assistant",
                           "tool_calls_section_begin",
                           "tool_calls_section_end",
                           "tool_call_begin",
                           "tool_call_argument_begin",
                           "tool_call_end",
                           "start_of_role",
                           "end_of_role",
                           "end_of_text",
                           "tool_call"}) {
    more.push_back(fmt::format("<|{}|>", name));
  }
  for (const char* name : {"think", "tool_call", "tool_response"}) {
    more.insert(more.end(), {fmt::format("<{}>", name), fmt::format("</{}>", name)});
  }
  return byte_vocabulary(more, {"\n\n"});
}

inline std::string rendered(const chat::Format& format, const chat::Conversation& conversation) {
  return decoded(format.vocabulary(), format.prompt(conversation).tokens);
}

inline chat::JsonValue json(std::string text) { return chat::JsonValue::parse(std::move(text), "the test's JSON"); }

inline chat::Turn user_turn(std::string text) { return chat::text_turn(chat::Role::user, std::move(text)); }

inline chat::Turn result_turn(std::string id, std::string text) {
  return {.role = chat::Role::tool, .parts = {{std::move(text)}}, .call_id = std::move(id)};
}

}  // namespace waste::test
