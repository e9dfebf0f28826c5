// Kimi-Linear, for containers that were made without its template.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "chat/reply/table_constraint.hpp"
#include "chat/reply/table_parser.hpp"
#include "families/chat_formats.hpp"
#include "families/reply_tables.hpp"

namespace waste::chat {
namespace {

class KimiLinearFormat final : public Format {
 public:
  explicit KimiLinearFormat(const text::Vocabulary& vocabulary)
      : Format(vocabulary, {.name = "Kimi-Linear", .tools = has_call_tokens(vocabulary)}, {Joining::separate}) {
    for (const char* marker : {"<|im_system|>", "<|im_user|>", "<|im_assistant|>", "<|im_middle|>", "<|im_end|>"}) {
      control_token(marker);
    }
  }

  ReplySyntax reply_syntax(const Conversation& conversation) const override {
    return {.end_tokens = {control_token("<|im_end|>")},
            .make_parser = table_parsers(vocabulary(), {.calls = calls_}, conversation.tools)};
  }

 private:
  grammar::Constraint constraint_after(const Conversation&, const Demands& demands,
                                       std::span<const Token>) const override {
    return table_constraint(vocabulary(), {.calls = calls_}, demands);
  }

  /// The ids that the model knows calls by, which are not the client's.
  struct ModelIds {
    std::size_t count = 0;
    std::map<std::string_view, std::string> by_client_id;
  };

  static bool has_call_tokens(const text::Vocabulary& vocabulary) {
    const CallSyntax calls = kimi_call_syntax();
    return std::ranges::all_of(
        std::array{calls.section_open, calls.open, calls.name_end, calls.close, calls.section_close},
        [&](std::string_view marker) { return vocabulary.control_token(marker).has_value(); });
  }

  static void open(Role role, std::string_view name, Transcript& out) {
    out.markup(fmt::format("<|im_{}|>", role_name(role == Role::tool ? Role::system : role)));
    out.plain(name.empty() ? role_name(role) : name).markup("<|im_middle|>");
  }

  void write_calls(const Message& turn, ModelIds& ids, Transcript& out) const {
    out.markup(calls_.section_open);
    for (const ToolCall& call : turn.calls) {
      const auto& id = ids.by_client_id[call.id] = fmt::format("{}{}:{}", calls_.name_prefix, call.name, ids.count++);
      out.markup(calls_.open).plain(id).markup(calls_.name_end).plain(call.arguments).markup(calls_.close);
    }
    out.markup(calls_.section_close);
  }

  void write(const Conversation& conversation, Transcript& out) const override {
    if (has_tools(conversation)) {
      open(Role::system, "tool_declare", out);
      out.plain(write_tools(conversation.tools, JsonStyle::sorted)).markup("<|im_end|>").end_message();
    }
    ModelIds ids;
    for (const Message& turn : conversation.messages) {
      if (role_of(turn) == Role::system && text_of(turn).empty()) continue;
      open(role_of(turn), names_a_role(turn.name) ? "" : turn.name, out);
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

  CallSyntax calls_ = kimi_call_syntax();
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
