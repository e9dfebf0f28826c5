// Qwen3: ChatML with thinking and tools.

#include <nlohmann/json.hpp>
#include <span>
#include <utility>

#include "families/chat_formats.hpp"
#include "support/strings.hpp"

namespace waste::chat {
namespace {

constexpr std::string_view qwen3_before_tools =
    "# Tools\n\nYou may call one or more functions to assist with the user query.\n\n"
    "You are provided with function signatures within <tools></tools> XML tags:\n<tools>";
constexpr std::string_view qwen3_after_tools =
    "\n</tools>\n\nFor each function call, return a json object with function name and arguments within "
    "<tool_call></tool_call> XML tags:\n<tool_call>\n"
    "{\"name\": <function-name>, \"arguments\": <args-json-object>}\n</tool_call>";

/// Not every vocabulary has tokens for the markers of a result.
Encoding qwen3_encoding(const text::Vocabulary& vocabulary) {
  Encoding encoding;
  for (const char* marker : {"<tool_response>", "</tool_response>"}) {
    if (!vocabulary.control_token(marker)) encoding.text_markers.emplace_back(marker);
  }
  return encoding;
}

std::string_view without_leading_newlines(std::string_view text) {
  return text.substr(std::min(text.size(), text.find_first_not_of('\n')));
}

/// Newlines next to a marker belong to the format, so they are held back until text follows them.
class Qwen3Parser final : public ReplyParser {
 public:
  Qwen3Parser(const text::Vocabulary& vocabulary, bool in_thought)
      : ReplyParser(vocabulary), place_(in_thought ? Place::thought : Place::content), after_marker_(in_thought) {}

 private:
  enum class Place { content, thought, call };

  void on_text(std::string_view text) override {
    if (after_marker_) text = without_leading_newlines(text);
    after_marker_ = after_marker_ && text.empty();
    held_ += text;
    if (place_ != Place::call) release(held_.find_last_not_of('\n') + 1);
  }

  void on_control(std::string_view marker) override {
    if (marker == "<think>") enter(Place::thought);
    if (marker == "<tool_call>" && place_ != Place::thought) enter(Place::call);
    if (marker == "</think>" || (marker == "</tool_call>" && place_ == Place::call)) enter(Place::content);
  }

  void on_finish() override { place_ == Place::call ? enter(Place::content) : release(held_.size()); }

  void release(std::size_t length) {
    (place_ == Place::thought ? delta_.reasoning : delta_.content).append(held_, 0, length);
    held_.erase(0, length);
  }

  void enter(Place next) {
    if (place_ == Place::call) {
      auto call = parse_json_call(held_);
      call ? delta_.calls.push_back(std::move(*call)) : release(held_.size());
    }
    held_.clear();
    place_ = next;
    after_marker_ = true;
  }

  Place place_;
  bool after_marker_;
  std::string held_;
};

class Qwen3Format final : public Format {
 public:
  Qwen3Format(const text::Vocabulary& vocabulary, QwenThinking thinking)
      : Format(vocabulary, {.name = "Qwen3", .tools = true, .thinking = thinking != QwenThinking::never},
               qwen3_encoding(vocabulary)),
        thinking_(thinking) {
    for (const char* marker : {"<|im_start|>", "<|im_end|>", "<tool_call>", "</tool_call>"}) control_token(marker);
    if (thinking == QwenThinking::never) return;
    for (const char* marker : {"<think>", "</think>"}) control_token(marker);
  }

  ReplySyntax reply_syntax(const Conversation& conversation) const override {
    const bool in_thought = thinking_ == QwenThinking::opened && conversation.thinking;
    return {.end_tokens = {control_token("<|im_end|>")}, .make_parser = [tokens = vocabulary(), in_thought] {
              return std::make_unique<Qwen3Parser>(tokens, in_thought);
            }};
  }

 private:
  static Transcript& open(Role role, Transcript& out) {
    return out.markup("<|im_start|>").plain(role_name(role)).plain("\n");
  }

  static void close(Transcript& out) { out.markup("<|im_end|>\n").end_message(); }

  /// Returns the turns that are still to be written: a first system turn shares the declaration's.
  static std::span<const Message> declare_tools(const Conversation& conversation, Transcript& out) {
    const std::span turns(conversation.messages);
    const bool shared = !turns.empty() && role_of(turns[0]) == Role::system;
    open(Role::system, out);
    if (shared) out.plain(text_of(turns[0])).plain("\n\n");
    out.markup(qwen3_before_tools);
    for (const Tool& tool : conversation.tools) out.plain("\n").plain(write_json(declaration(tool), JsonStyle::spaced));
    out.markup(qwen3_after_tools);
    close(out);
    return turns.subspan(shared ? 1 : 0);
  }

  static void write_reply(const Message& turn, bool with_thought, Transcript& out) {
    const std::string content = text_of(turn);
    open(Role::assistant, out);
    if (with_thought) out.markup("<think>\n").plain(trim(turn.reasoning, "\n")).markup("\n</think>\n\n");
    out.plain(with_thought ? without_leading_newlines(content) : content);
    for (const ToolCall& call : turn.calls) {
      if (!content.empty() || &call != &turn.calls.front()) out.plain("\n");
      out.markup("<tool_call>\n").plain(format_json_call(call)).markup("\n</tool_call>");
    }
    close(out);
  }

  /// Consecutive results share one user turn.
  static void write_result(std::span<const Message> turns, std::size_t at, Transcript& out) {
    at > 0 && role_of(turns[at - 1]) == Role::tool ? out.plain("\n") : open(Role::user, out);
    out.markup("<tool_response>\n").plain(text_of(turns[at])).markup("\n</tool_response>");
    if (at + 1 == turns.size() || role_of(turns[at + 1]) != Role::tool) close(out);
  }

  void write(const Conversation& conversation, Transcript& out) const override {
    const auto turns = has_tools(conversation) ? declare_tools(conversation, out) : std::span(conversation.messages);
    std::size_t last_question = turns.size();
    for (std::size_t at = 0; at < turns.size(); ++at)
      last_question = role_of(turns[at]) == Role::user ? at : last_question;

    for (std::size_t at = 0; at < turns.size(); ++at) {
      const Message& turn = turns[at];
      if (role_of(turn) == Role::assistant) {
        // Only the replies to the last question keep their reasoning.
        const bool current = thinking_ != QwenThinking::never && at > last_question;
        write_reply(turn, current && (at + 1 == turns.size() || !turn.reasoning.empty()), out);
      } else if (role_of(turn) == Role::tool) {
        write_result(turns, at, out);
      } else {
        close(open(role_of(turn), out).plain(text_of(turn)));
      }
    }
    if (!conversation.wants_reply) return;
    open(Role::assistant, out);
    if (thinking_ != QwenThinking::never && !conversation.thinking) out.markup("<think>\n\n</think>\n\n");
    if (thinking_ == QwenThinking::opened && conversation.thinking) out.markup("<think>\n");
  }

  QwenThinking thinking_;
};

}  // namespace

std::unique_ptr<Format> make_qwen3_format(const text::Vocabulary& vocabulary, QwenThinking thinking) {
  return std::make_unique<Qwen3Format>(vocabulary, thinking);
}

std::vector<std::string> qwen3_outline_pieces() {
  return {std::string(qwen3_before_tools),
          std::string(qwen3_after_tools),
          "<|im_start|>{role}",
          "<|im_start|>system",
          "<|im_start|>user",
          "<|im_start|>assistant",
          "<|im_end|>\n",
          "\n",
          "<think>",
          "</think>",
          "<tool_call>\n{\"name\": \"\", \"arguments\": ",
          "}\n</tool_call>",
          "<tool_response>",
          "</tool_response>",
          "{content}",
          "{tojson}",
          "{strip}",
          "{lstrip}",
          "{rstrip}"};
}

}  // namespace waste::chat
