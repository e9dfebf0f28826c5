// Kimi-Linear. Its tools follow Kimi K2's template.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "families/chat_formats.hpp"
#include "support/strings.hpp"

namespace waste::chat {
namespace {

constexpr std::string_view section_begin = "<|tool_calls_section_begin|>";
constexpr std::string_view section_end = "<|tool_calls_section_end|>";
constexpr std::string_view call_begin = "<|tool_call_begin|>";
constexpr std::string_view arguments_begin = "<|tool_call_argument_begin|>";
constexpr std::string_view call_end = "<|tool_call_end|>";
constexpr std::string_view call_namespace = "functions.";

class KimiLinearParser final : public ReplyParser {
 public:
  using ReplyParser::ReplyParser;

 private:
  enum class Place { content, section, id, arguments };

  void on_text(std::string_view text) override {
    if (place_ == Place::content) delta_.content += text;
    if (place_ == Place::id) id_ += text;
    if (place_ == Place::arguments) arguments_ += text;
  }

  void on_control(std::string_view marker) override {
    if (marker == arguments_begin && place_ == Place::id) {
      place_ = Place::arguments;
    } else if (marker == section_begin || marker == section_end || marker == call_begin || marker == call_end) {
      on_finish();
      place_ = marker == call_begin ? Place::id : marker == section_end ? Place::content : Place::section;
    }
  }

  /// The id is functions.NAME:K.
  void on_finish() override {
    std::string_view name = trim(id_);
    name = name.substr(0, name.rfind(':'));
    if (name.starts_with(call_namespace)) name.remove_prefix(call_namespace.size());
    if (place_ == Place::arguments && !name.empty()) delta_.calls.push_back({"", std::string(name), arguments_});
    id_.clear();
    arguments_.clear();
  }

  Place place_ = Place::content;
  std::string id_;
  std::string arguments_;
};

class KimiLinearFormat final : public Format {
 public:
  explicit KimiLinearFormat(const text::Vocabulary& vocabulary)
      : Format(vocabulary, {.name = "Kimi-Linear", .tools = has_call_tokens(vocabulary)}, {Joining::separate}) {
    for (const char* marker : {"<|im_system|>", "<|im_user|>", "<|im_assistant|>", "<|im_middle|>", "<|im_end|>"}) {
      control_token(marker);
    }
  }

  ReplySyntax reply_syntax(const Conversation&) const override {
    return {.end_tokens = {control_token("<|im_end|>")},
            .make_parser = [tokens = vocabulary()] { return std::make_unique<KimiLinearParser>(tokens); }};
  }

 private:
  /// The ids that the model knows calls by, which are not the client's.
  struct CallIds {
    std::size_t count = 0;
    std::map<std::string_view, std::string> by_client_id;
  };

  static bool has_call_tokens(const text::Vocabulary& vocabulary) {
    return std::ranges::all_of(std::array{section_begin, section_end, call_begin, arguments_begin, call_end},
                               [&](std::string_view marker) { return vocabulary.control_token(marker).has_value(); });
  }

  static void open(Role role, std::string_view name, Transcript& out) {
    out.markup(fmt::format("<|im_{}|>", role_name(role == Role::tool ? Role::system : role)));
    out.plain(name.empty() ? role_name(role) : name).markup("<|im_middle|>");
  }

  static void write_calls(const Message& turn, CallIds& ids, Transcript& out) {
    out.markup(section_begin);
    for (const ToolCall& call : turn.calls) {
      const auto& id = ids.by_client_id[call.id] = fmt::format("{}{}:{}", call_namespace, call.name, ids.count++);
      out.markup(call_begin).plain(id).markup(arguments_begin).plain(call.arguments).markup(call_end);
    }
    out.markup(section_end);
  }

  void write(const Conversation& conversation, Transcript& out) const override {
    if (has_tools(conversation)) {
      open(Role::system, "tool_declare", out);
      out.plain(write_tools(conversation.tools, JsonStyle::sorted)).markup("<|im_end|>").end_message();
    }
    CallIds ids;
    for (const Message& turn : conversation.messages) {
      if (role_of(turn) == Role::system && text_of(turn).empty()) continue;
      // The name stands where the role would, so a tool called "system" would speak as the system.
      open(role_of(turn), parse_role(turn.name) || turn.name == "tool_declare" ? "" : turn.name, out);
      if (role_of(turn) == Role::tool) {
        const std::string& id = ids.by_client_id.try_emplace(turn.call_id, turn.call_id).first->second;
        out.plain(fmt::format("## Return of {}\n{}", id, text_of(turn)));
      } else {
        for (const Part& part : turn.parts) out.plain(part.text);
      }
      if (!turn.calls.empty()) write_calls(turn, ids, out);
      out.markup("<|im_end|>").end_message();
    }
    if (conversation.wants_reply) open(Role::assistant, {}, out);
  }
};

}  // namespace

std::unique_ptr<Format> make_kimi_linear_format(const text::Vocabulary& vocabulary) {
  return std::make_unique<KimiLinearFormat>(vocabulary);
}

TurnMarkup stock_kimi_linear_markup() {
  return {{"<|im_system|>system<|im_middle|>", "<|im_end|>"},
          {"<|im_user|>user<|im_middle|>", "<|im_end|>"},
          {"<|im_assistant|>assistant<|im_middle|>", "<|im_end|>"},
          "<|im_assistant|>assistant<|im_middle|>"};
}

}  // namespace waste::chat
