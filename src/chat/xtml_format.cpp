// Kimi K3's XTML. Where one segment ends and the next begins is part of the format, since each is encoded alone.

#include <algorithm>
#include <map>
#include <span>

#include "chat/formats.hpp"
#include "chat/instructions.hpp"
#include "chat/json_source.hpp"
#include "chat/xtml.hpp"
#include "support/fail.hpp"

namespace waste::chat {
namespace {

constexpr std::string_view image_placeholder = "<|kimi_image_placeholder|>";
constexpr std::string_view first_tools = "# Tools\nHere are the available tools, described in JSONSchema.";
constexpr std::string_view more_tools =
    "## New Tools Available\nThe system dynamically extends the toolset via lazy-loading.\n"
    "You have access to all existing and extended tools.\nHere are the specs for the extended tools.";

class XtmlWriter {
 public:
  XtmlWriter(const Conversation& conversation, Transcript& out)
      : conversation_(conversation), out_(out), placed_(conversation.images.size()) {
    for (const Turn& turn : conversation.turns) {
      for (const Part& part : turn.parts) {
        if (part.image) placed_.at(*part.image) = true;
      }
    }
  }

  void write() {
    if (!conversation_.tools.items().empty()) declare_tools(first_tools, conversation_.tools);
    if (conversation_.thinking && !conversation_.effort.empty()) state_effort(conversation_.effort);
    for (std::span rest(conversation_.turns); !rest.empty();) {
      const std::size_t results =
          std::ranges::find_if(rest, [](const Turn& turn) { return turn.role != Role::tool; }) - rest.begin();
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

  void declare_tools(std::string_view heading, const JsonValue& tools) {
    instruct("tool-declare", fmt::format("{}\n\n```json\n{}\n```", heading, tools.dump(JsonValue::Style::sorted)));
  }

  void state_effort(std::string_view effort) {
    if (effort != "low" && effort != "high" && effort != "max") {
      fail(ErrorCode::invalid_argument, "this model's thinking effort is low, high or max");
    }
    instruct("thinking-effort",
             fmt::format("`thinking_effort` guides on how much to think in your thinking channel (not including the "
                         "response channel), supported values include `low`, `medium`, `high`, and `max`.\n"
                         "Now the system is invoked with `thinking_effort={}`.",
                         effort));
  }

  /// A placeholder is ordinary text unless an image is waiting for a place.
  void write_text(std::string_view text) {
    for (std::size_t at = text.find(image_placeholder); at != std::string_view::npos;
         at = text.find(image_placeholder)) {
      const auto waiting = std::find(placed_.begin(), placed_.end(), false);
      if (waiting == placed_.end()) break;
      *waiting = true;
      out_.plain(text.substr(0, at)).image(conversation_, waiting - placed_.begin());
      text.remove_prefix(at + image_placeholder.size());
    }
    out_.plain(text);
  }

  void write_element(std::string_view tag, std::initializer_list<Attribute> attributes, std::string_view body) {
    open(tag, attributes);
    write_text(body);
    close(tag);
  }

  void write_parts(const Turn& turn) {
    for (const Part& part : turn.parts) part.image ? out_.image(conversation_, *part.image) : write_text(part.text);
  }

  void write_turn(const Turn& turn) {
    if (turn.role == Role::system && !turn.tools.items().empty()) return declare_tools(more_tools, turn.tools);
    open("message", {{"role", role_name(turn.role)}, {"name", turn.name}});
    turn.role == Role::assistant ? write_reply(turn) : write_parts(turn);
    close_message();
  }

  void write_reply(const Turn& turn) {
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
    const auto members = split_json(arguments, JsonValue::Kind::object);
    if (!members) return write_element("json", {{"type", "object"}}, arguments);
    for (const auto& [key, value, source] : *members) {
      write_element("argument", {{"key", key}, {"type", kind_name(value.kind())}},
                    value.is_string() ? std::string_view(value.text()) : source);
    }
  }

  /// If every result of the run names a call of the latest reply, they take the calls' order and names.
  void write_results(std::span<const Turn> run) {
    std::multimap<std::size_t, const Turn*> by_call;
    for (const Turn& result : run) {
      if (const auto call = call_positions_.find(result.call_id); call != call_positions_.end()) {
        by_call.emplace(call->second, &result);
      }
    }
    if (by_call.size() == run.size()) {
      for (const auto& [position, result] : by_call) write_result(*result, calls_[position].name);
      return;
    }
    for (const Turn& result : run) {
      if (result.name.empty() && results_written_ >= calls_.size()) {
        fail(ErrorCode::invalid_argument,
             "a tool result answers no call of the last assistant message, and has no name");
      }
      write_result(result, result.name.empty() ? calls_[results_written_].name : result.name);
    }
  }

  void write_result(const Turn& result, std::string_view tool) {
    open("message", {{"role", "tool"}, {"tool", tool}, {"index", std::to_string(++results_written_)}});
    write_parts(result);
    close_message();
  }

  const Conversation& conversation_;
  Transcript& out_;
  std::vector<bool> placed_;         ///< by image
  std::span<const ToolCall> calls_;  ///< of the latest reply
  std::map<std::string_view, std::size_t> call_positions_;
  std::size_t results_written_ = 0;
};

class XtmlFormat final : public Format {
 public:
  explicit XtmlFormat(const text::Vocabulary& vocabulary)
      : Format(vocabulary, {.name = "Kimi K3",
                            .joining = Joining::separate,
                            .tools = true,
                            .images = has_media_tokens(vocabulary),
                            .instructs = true,
                            .thinking = true}) {
    for (const auto marker : {xtml::open_marker, xtml::close_marker, xtml::separator, xtml::end_of_message}) {
      control_token(marker);
    }
  }

  /// Where only a response can come, its first close marker ends it, which saves generating the rest of the markup.
  ReplyEnd reply_end(const Conversation& conversation) const override {
    ReplyEnd end{.tokens = {control_token(xtml::end_of_message)}};
    if (!conversation.thinking && !conversation.has_tools()) end.tokens.push_back(control_token(xtml::close_marker));
    return end;
  }

  std::unique_ptr<ReplyParser> parser(const Conversation& conversation) const override {
    return make_xtml_parser(vocabulary(), conversation.thinking);
  }

 private:
  void write(const Conversation& conversation, Transcript& out) const override {
    XtmlWriter(conversation, out).write();
  }
};

}  // namespace

std::unique_ptr<Format> make_xtml_format(const text::Vocabulary& vocabulary) {
  return std::make_unique<XtmlFormat>(vocabulary);
}

}  // namespace waste::chat
