// Granite 3.1. Its template drops the calls of earlier replies; here they are written as the model writes them.

#include <fmt/format.h>

#include <array>
#include <ctime>
#include <span>

#include "chat/formats.hpp"
#include "chat/json_source.hpp"

namespace waste::chat {
namespace {

constexpr std::string_view granite_calls = "<|tool_call|>";
constexpr std::string_view granite_end = "<|end_of_text|>";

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
    const std::vector<SourceItem> lone_call{{.source = list_}};
    for (const SourceItem& item : split_json(list_, JsonValue::Kind::array).value_or(lone_call)) {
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

  ReplyEnd reply_end(const Conversation&) const override { return {.tokens = {control_token(granite_end)}}; }

  std::unique_ptr<ReplyParser> parser(const Conversation&) const override {
    return std::make_unique<GraniteParser>(vocabulary());
  }

 private:
  static Transcript& open(std::string_view role, Transcript& out) {
    return out.markup("<|start_of_role|>").plain(role).markup("<|end_of_role|>");
  }

  static void close(Transcript& out) { out.markup(granite_end).plain("\n").end_message(); }

  static void write_default_system(bool tools, Transcript& out) {
    out.plain(fmt::format("Knowledge Cutoff Date: April 2024.\nToday's Date: {}.\n", todays_date()));
    out.plain("You are Granite, developed by IBM. You are a helpful AI assistant");
    out.markup(!tools ? "."
                      : " with access to the following tools. When a tool is required to answer the user's query, "
                        "respond with <|tool_call|> followed by a JSON list of tools used. If a tool does not exist in "
                        "the provided list of tools, notify the user that you do not have the ability to fulfill the "
                        "request.");
  }

  static void write_turn(const Turn& turn, Transcript& out) {
    open(role_name(turn.role), out).plain(turn.text());
    for (const ToolCall& call : turn.calls) {
      &call == &turn.calls.front() ? out.markup(granite_calls).plain("[") : out.plain(", ");
      out.plain(format_json_call(call));
    }
    if (!turn.calls.empty()) out.plain("]");
    close(out);
  }

  void write(const Conversation& conversation, Transcript& out) const override {
    std::span turns(conversation.turns);
    if (!turns.empty() && turns[0].role == Role::system) {
      write_turn(turns[0], out);
      turns = turns.subspan(1);
    } else {
      write_default_system(conversation.has_tools(), open("system", out));
      close(out);
    }
    if (conversation.has_tools()) close(open("tools", out).plain(conversation.tools.dump(JsonValue::Style::indented)));
    for (const Turn& turn : turns) write_turn(turn, out);
    if (conversation.wants_reply) open("assistant", out);
  }
};

}  // namespace

std::unique_ptr<Format> make_granite_format(const text::Vocabulary& vocabulary) {
  return std::make_unique<GraniteFormat>(vocabulary);
}

}  // namespace waste::chat
