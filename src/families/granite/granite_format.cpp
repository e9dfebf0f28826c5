// Granite 3.1. Its template drops the calls of earlier replies; here they are written as the model writes them.

#include <fmt/format.h>

#include <array>
#include <ctime>
#include <span>

#include "families/chat_formats.hpp"
#include "support/json_items.hpp"

namespace waste::chat {
namespace {

constexpr std::string_view granite_calls = "<|tool_call|>";
constexpr std::string_view granite_end = "<|end_of_text|>";

// The default system message.
constexpr std::string_view granite_before_date = "Knowledge Cutoff Date: April 2024.\nToday's Date: ";
constexpr std::string_view granite_after_date = ".\nYou are Granite, developed by IBM.";
constexpr std::string_view granite_without_tools = " You are a helpful AI assistant.";
constexpr std::string_view granite_with_tools =
    " You are a helpful AI assistant with access to the following tools. When a tool is required to answer the user's "
    "query, respond with <|tool_call|> followed by a JSON list of tools used. If a tool does not exist in the provided "
    "list of tools, notify the user that you do not have the ability to fulfill the request.";

/// In English, whatever the locale.
std::string todays_date() {
  constexpr std::array months{"January", "February", "March",     "April",   "May",      "June",
                              "July",    "August",   "September", "October", "November", "December"};
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  return fmt::format("{} {:02}, {}", months[local.tm_mon], local.tm_mday, 1900 + local.tm_year);
}

/// All that follows the marker is a JSON list of calls. If it is not, it is content after all.
class GraniteParser final : public ReplyParser {
 public:
  using ReplyParser::ReplyParser;

 private:
  void on_text(std::string_view text) override { (in_calls_ ? list_ : delta_.content) += text; }

  void on_control(std::string_view marker) override {
    if (marker != granite_calls) return;
    on_finish();
    in_calls_ = true;
  }

  void on_finish() override {
    const std::vector<JsonItem> lone_call{{.source = list_}};
    for (const JsonItem& item : array_items(list_).value_or(lone_call)) {
      if (auto call = parse_json_call(item.source)) {
        delta_.calls.push_back(std::move(*call));
      } else {
        delta_.content += item.source;
      }
    }
    list_.clear();
  }

  bool in_calls_ = false;
  std::string list_;
};

class GraniteFormat final : public Format {
 public:
  explicit GraniteFormat(const text::Vocabulary& vocabulary) : Format(vocabulary, {.name = "Granite", .tools = true}) {
    for (const char* marker : {"<|start_of_role|>", "<|end_of_role|>"}) control_token(marker);
    for (const auto marker : {granite_calls, granite_end}) control_token(marker);
  }

  ReplySyntax reply_syntax(const Conversation&) const override {
    return {.end_tokens = {control_token(granite_end)},
            .make_parser = [tokens = vocabulary()] { return std::make_unique<GraniteParser>(tokens); }};
  }

 private:
  static Transcript& open(std::string_view role, Transcript& out) {
    return out.markup("<|start_of_role|>").plain(role).markup("<|end_of_role|>");
  }

  static void close(Transcript& out) { out.markup(granite_end).plain("\n").end_message(); }

  static void write_default_system(bool tools, Transcript& out) {
    out.plain(granite_before_date).plain(todays_date()).plain(granite_after_date);
    out.markup(tools ? granite_with_tools : granite_without_tools);
  }

  static void write_turn(const Message& turn, Transcript& out) {
    open(role_name(role_of(turn)), out).plain(text_of(turn));
    for (const ToolCall& call : turn.calls) {
      &call == &turn.calls.front() ? out.markup(granite_calls).plain("[") : out.plain(", ");
      out.plain(format_json_call(call));
    }
    if (!turn.calls.empty()) out.plain("]");
    close(out);
  }

  void write(const Conversation& conversation, Transcript& out) const override {
    std::span turns(conversation.messages);
    if (!turns.empty() && role_of(turns[0]) == Role::system) {
      write_turn(turns[0], out);
      turns = turns.subspan(1);
    } else {
      write_default_system(has_tools(conversation), open("system", out));
      close(out);
    }
    if (has_tools(conversation)) close(open("tools", out).plain(write_tools(conversation.tools, JsonStyle::indented)));
    for (const Message& turn : turns) write_turn(turn, out);
    if (conversation.wants_reply) open("assistant", out);
  }
};

}  // namespace

std::unique_ptr<Format> make_granite_format(const text::Vocabulary& vocabulary) {
  return std::make_unique<GraniteFormat>(vocabulary);
}

std::vector<std::string> granite_outline_pieces() {
  return {fmt::format("{}{{strftime_now}}{}", granite_before_date, granite_after_date),
          std::string(granite_without_tools),
          std::string(granite_with_tools),
          "<|start_of_role|>system<|end_of_role|><|end_of_text|>\n",
          "<|start_of_role|>tools<|end_of_role|>{tojson}{indent}<|end_of_text|>\n",
          "<|start_of_role|>{role}<|end_of_role|>{content}<|end_of_text|>\n",
          "<|start_of_role|>assistant<|end_of_role|>"};
}

}  // namespace waste::chat
