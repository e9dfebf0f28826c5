// Kimi K3's XTML. Where one segment ends and the next begins is part of the format, since each is encoded alone.

#include <algorithm>
#include <map>
#include <span>

#include "chat/instructions.hpp"
#include "families/chat_formats.hpp"
#include "families/kimi/xtml.hpp"
#include "support/fail.hpp"
#include "support/json_items.hpp"

namespace waste::chat {
namespace {

constexpr std::string_view first_tools = "# Tools\nHere are the available tools, described in JSONSchema.";
constexpr std::string_view more_tools =
    "## New Tools Available\nThe system dynamically extends the toolset via lazy-loading.\n"
    "You have access to all existing and extended tools.\nHere are the specs for the extended tools.";

class XtmlWriter {
 public:
  XtmlWriter(const Conversation& conversation, Transcript& out) : conversation_(conversation), out_(out) {}

  void write() {
    if (!conversation_.tools.empty()) declare_tools(first_tools, conversation_.tools);
    if (conversation_.thinking && !conversation_.effort.empty()) state_effort(conversation_.effort);
    for (std::span rest(conversation_.messages); !rest.empty();) {
      const std::size_t results =
          std::ranges::find_if(rest, [](const Message& turn) { return role_of(turn) != Role::tool; }) - rest.begin();
      results == 0 ? write_turn(rest.front()) : write_results(rest.first(results));
      rest = rest.subspan(std::max<std::size_t>(results, 1));
    }
    for (const auto& [type, text] : closing_instructions(conversation_)) instruct(type, text);
    if (conversation_.wants_reply) {
      open("message", {{"role", "assistant"}});
      open(conversation_.thinking ? "think" : "response");
    }
  }

 private:
  using Attribute = std::pair<std::string_view, std::string_view>;

  void open(std::string_view tag, std::initializer_list<Attribute> attributes = {}) {
    out_.markup(xtml::open_marker).plain(tag);
    for (const auto& [key, value] : attributes) {
      if (key == "name" && value.empty()) continue;
      out_.plain(fmt::format(" {}", key)).plain("=\"").plain(xtml::escape(value)).plain("\"");
    }
    out_.markup(xtml::separator);
  }

  void close(std::string_view tag) { out_.markup(xtml::close_marker).plain(tag).markup(xtml::separator); }

  void close_message() {
    close("message");
    out_.markup(xtml::end_of_message).end_message();
  }

  void instruct(std::string_view type, std::string_view text) {
    open("message", {{"role", "system"}, {"type", type}});
    out_.plain(text);
    close_message();
  }

  void declare_tools(std::string_view heading, std::span<const Tool> tools) {
    instruct("tool-declare", fmt::format("{}\n\n```json\n{}\n```", heading, write_tools(tools, JsonStyle::sorted)));
  }

  void state_effort(std::string_view effort) {
    instruct("thinking-effort",
             fmt::format("`thinking_effort` guides on how much to think in your thinking channel (not including the "
                         "response channel), supported values include `low`, `medium`, `high`, and `max`.\n"
                         "Now the system is invoked with `thinking_effort={}`.",
                         effort));
  }

  void write_element(std::string_view tag, std::initializer_list<Attribute> attributes, std::string_view body) {
    open(tag, attributes);
    out_.plain(body);
    close(tag);
  }

  void write_parts(const Message& turn) {
    for (const Part& part : turn.parts) {
      if (part.image) out_.image(*part.image);
      out_.plain(part.text);
    }
  }

  void write_turn(const Message& turn) {
    if (!turn.tools.empty()) return declare_tools(more_tools, turn.tools);
    open("message", {{"role", role_name(role_of(turn))}, {"name", turn.name}});
    role_of(turn) == Role::assistant ? write_reply(turn) : write_parts(turn);
    close_message();
  }

  void write_reply(const Message& turn) {
    if (conversation_.thinking) write_element("think", {}, turn.reasoning);
    open("response");
    write_parts(turn);
    close("response");

    calls_ = turn.calls;
    call_positions_.clear();
    results_written_ = 0;
    if (calls_.empty()) return;
    open("tools");
    for (std::size_t at = 0; at < calls_.size(); ++at) {
      if (!calls_[at].id.empty()) call_positions_.emplace(calls_[at].id, at);
      open("call", {{"tool", calls_[at].name}, {"index", std::to_string(at + 1)}});
      write_arguments(calls_[at].arguments);
      close("call");
    }
    close("tools");
  }

  void write_arguments(std::string_view arguments) {
    if (arguments.empty()) return;
    const auto members = object_items(arguments);
    if (!members) return write_element("json", {{"type", "object"}}, arguments);
    for (const JsonItem& item : *members)
      write_element("argument", {{"key", item.key}, {"type", item.type}}, item.text());
  }

  /// If every result of the run names a call of the latest reply, they take the calls' order and names.
  void write_results(std::span<const Message> run) {
    std::multimap<std::size_t, const Message*> by_call;
    for (const Message& result : run) {
      if (const auto call = call_positions_.find(result.call_id); call != call_positions_.end()) {
        by_call.emplace(call->second, &result);
      }
    }
    if (by_call.size() == run.size()) {
      for (const auto& [position, result] : by_call) write_result(*result, calls_[position].name);
      return;
    }
    for (const Message& result : run) {
      if (result.name.empty() && results_written_ >= calls_.size()) {
        throw Error(ErrorCode::invalid_argument,
                    "a tool result answers no call of the last assistant message, and has no name", "messages");
      }
      write_result(result, result.name.empty() ? calls_[results_written_].name : result.name);
    }
  }

  void write_result(const Message& result, std::string_view tool) {
    open("message", {{"role", "tool"}, {"tool", tool}, {"index", std::to_string(++results_written_)}});
    write_parts(result);
    close_message();
  }

  const Conversation& conversation_;
  Transcript& out_;
  std::span<const ToolCall> calls_;  ///< of the latest reply
  std::map<std::string_view, std::size_t> call_positions_;
  std::size_t results_written_ = 0;
};

class XtmlFormat final : public Format {
 public:
  XtmlFormat(const text::Vocabulary& vocabulary, ImageMarkup image_markup)
      : Format(vocabulary, {.name = "Kimi K3", .tools = true, .thinking = true, .efforts = {"low", "high", "max"}},
               {Joining::separate, std::move(image_markup)}) {
    for (const auto marker : {xtml::open_marker, xtml::close_marker, xtml::separator, xtml::end_of_message}) {
      control_token(marker);
    }
  }

  /// Where only a response can come, its first close marker ends it, which saves generating the rest of the markup.
  ReplySyntax reply_syntax(const Conversation& conversation) const override {
    const bool thinking = conversation.thinking;
    ReplySyntax syntax{.end_tokens = {control_token(xtml::end_of_message)},
                       .make_parser = [tokens = vocabulary(), thinking] { return make_xtml_parser(tokens, thinking); }};
    if (!thinking && !has_tools(conversation)) syntax.end_tokens.push_back(control_token(xtml::close_marker));
    return syntax;
  }

 private:
  grammar::Constraint constraint_after(const Conversation& conversation, const Demands& demands,
                                       std::span<const Token>) const override {
    return xtml_constraint(vocabulary(), demands, conversation.thinking);
  }

  /// The format has a place for everything.
  void adapt(Conversation&) const override {}

  void write(const Conversation& conversation, Transcript& out) const override {
    XtmlWriter(conversation, out).write();
  }
};

}  // namespace

std::unique_ptr<Format> make_xtml_format(const text::Vocabulary& vocabulary, ImageMarkup image_markup) {
  return std::make_unique<XtmlFormat>(vocabulary, std::move(image_markup));
}

TurnMarkup stock_k3_markup() {
  const auto turn = [](const std::string& role) {
    return TurnMarkup::Wrapping{"<|open|>message role=\"" + role + "\"<|sep|>",
                                "<|close|>message<|sep|><|end_of_msg|>"};
  };
  TurnMarkup markup{turn("system"), turn("user"), turn("assistant")};
  markup.open = markup.assistant.prefix += "<|open|>response<|sep|>";
  markup.assistant.suffix.insert(0, "<|close|>response<|sep|>");
  return markup;
}

}  // namespace waste::chat
