#include "families/chat_formats.hpp"

#include <algorithm>
#include <array>

#include "chat/chat_files.hpp"
#include "chat/template/template_format.hpp"
#include "families/deepseek/dsml_template.hpp"
#include "families/kimi/xtml.hpp"
#include "families/reply_tables.hpp"
#include "support/fail.hpp"
#include "support/strings.hpp"

namespace waste::chat {
namespace {

/// Granite's turns, with no default system message.
constexpr const char* granite_turns = R"(
{%- macro turn(role, text) %}<|start_of_role|>{{ role }}<|end_of_role|>{{ text }}<|end_of_text|>{{ '\n' }}{% endmacro %}
{%- if tools %}
  {{- turn('system', 'To use tools, respond with <|tool_call|> followed by a JSON list of calls.') }}
  {{- turn('tools', tools | tojson(indent=4)) }}
{%- endif %}
{%- for message in messages %}{{ turn(message.role, message.content) }}{% endfor %}
{%- if add_generation_prompt %}<|start_of_role|>assistant<|end_of_role|>{% endif %})";

/// A template that is one comment says that the model chats, and leaves how to the vocabulary.
bool is_placeholder(std::string_view source) {
  source = trim(source);
  return source.starts_with("{#") && source.find("#}") == source.size() - 2;
}

std::unique_ptr<Format> template_format(const std::filesystem::path& container, const text::Vocabulary& vocabulary,
                                        ChatTemplate files) {
  const auto is_control = [&](const char* marker) { return vocabulary.control_token(marker).has_value(); };
  if (is_placeholder(files.source) &&
      std::ranges::all_of(std::array{"<|start_of_role|>", "<|end_of_role|>", "<|end_of_text|>"}, is_control)) {
    files.source = granite_turns;
  }
  if (files.source.empty()) files.source = dsml_template(vocabulary);
  try {
    if (files.source.empty()) fail(ErrorCode::unsupported, "no chat format");
    return make_template_format(vocabulary, files, reply_tables());
  } catch (const Error& error) {
    fail(error.code(), "{} has {}; a chat.json there can describe one", container.string(), error.what());
  }
}

}  // namespace

std::unique_ptr<const Format> load_format(const std::filesystem::path& container, const text::Vocabulary& vocabulary,
                                          std::optional<std::tm> now) {
  const auto markup = read_chat_json(container / "chat.json");
  if (markup) require_markers(*markup, vocabulary, container / "chat.json");
  if (markup ? *markup == stock_k3_markup() : vocabulary.control_token(xtml::end_of_message).has_value()) {
    return make_xtml_format(vocabulary, media_block_markup(vocabulary));
  }
  if (!markup || *markup == stock_kimi_linear_markup()) {
    ChatTemplate files = read_chat_template(container);
    files.now = now;
    if (files.source.empty() && vocabulary.control_token("<|im_middle|>")) return make_kimi_linear_format(vocabulary);
    return template_format(container, vocabulary, std::move(files));
  }
  // A vocabulary that marks the start of a text with a space would put one before every segment.
  const Joining joining = vocabulary.strips_first_space() ? Joining::joined : Joining::separate;
  return make_turn_format(vocabulary, "chat.json", *markup, {joining, media_block_markup(vocabulary)});
}

}  // namespace waste::chat
