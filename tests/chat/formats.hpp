#pragma once

#include <nlohmann/json.hpp>

#include "families/chat_formats.hpp"
#include "tests/helpers/files.hpp"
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

inline std::string rendered(const chat::Format& format, const Conversation& conversation) {
  return decoded(format.vocabulary(), format.prompt(conversation).tokens);
}

/// The format of a container that has this one file.
inline std::unique_ptr<const chat::Format> format_from(const std::string& file, const std::string& content,
                                                       const text::Vocabulary& vocabulary = chat_vocabulary({})) {
  const TempDir container;
  write_bytes(container / file, content);
  return chat::load_format(container.path(), vocabulary);
}

/// For images whose bytes are their markup.
inline std::string bytes_as_markup(const Image& image) { return image.bytes; }

inline Message user_turn(std::string text) { return {"user", std::move(text)}; }

inline Message result_turn(std::string id, std::string text) {
  return {.role = "tool", .text = std::move(text), .call_id = std::move(id)};
}

}  // namespace waste::test
