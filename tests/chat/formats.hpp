#pragma once

#include <nlohmann/json.hpp>

#include "chat/template/template_format.hpp"
#include "families/chat_formats.hpp"
#include "families/reply_tables.hpp"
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

inline std::unique_ptr<chat::Format> template_format(const std::string& source,
                                                     const text::Vocabulary& vocabulary = chat_vocabulary()) {
  return chat::make_template_format(
      vocabulary, {"chat.jinja", source, "", {{"bos_token", "<s>"}, {"eos_token", "</s>"}}}, chat::reply_tables());
}

/// A template of ChatML turns with tools and reasoning, which writes each call `c` as `call`.
inline std::string template_with(const std::string& call, const std::string& before = "",
                                 const std::string& after = "") {
  return R"({% if tools %}<|im_start|>tools {{ tools | tojson }}<|im_end|>{% endif %}
{% for m in messages %}<|im_start|>{{ m.role + '\n' }}
{%- if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content }}
{%- if m.tool_calls %})" +
         before + "{% for t in m.tool_calls %}{% set c = t.function %}" + call + "{% endfor %}" + after +
         R"({% endif %}<|im_end|>{{ '\n' }}{% endfor %}
{% if add_generation_prompt %}<|im_start|>assistant{{ '\n' }}{% endif %})";
}

inline const std::string json_calls =
    template_with(R"(<tool_call>{"name": {{ c.name | tojson }}, "arguments": )"
                  "{{ c.arguments if c.arguments is string else c.arguments | tojson }}}</tool_call>");
/// Asks for calls, and leaves them out of the history.
inline const std::string listed_calls = "{% if tools %}Answer with <|tool_call|>{% endif %}" + template_with("");

/// For images whose bytes are their markup.
inline std::string bytes_as_markup(const Image& image) { return image.bytes; }

inline Message user_turn(std::string text) { return {"user", std::move(text)}; }

inline Message result_turn(std::string id, std::string text) {
  return {.role = "tool", .text = std::move(text), .call_id = std::move(id)};
}

}  // namespace waste::test
