// The published templates, with a vocabulary of bytes and the control tokens that each one spells.

#include <set>
#include <sstream>

#include "grammar/guide.hpp"
#include "support/checksum.hpp"
#include "support/strings.hpp"
#include "tests/chat/replies.hpp"

namespace waste::test {
namespace {

std::vector<OrderedJson> recorded_lines(const std::string& name) {
  std::istringstream lines(read_bytes(data_dir() / "templates" / name));
  std::vector<OrderedJson> rows;
  for (std::string line; std::getline(lines, line);) rows.push_back(parse_ordered_json(line, name));
  return rows;
}

/// A line of prompts.jsonl: the name, the control tokens, and for each request the checksum of transformers' prompt,
/// or null where that refuses the request or leaves part of it out.
std::unique_ptr<chat::Format> published_format(const OrderedJson& row) {
  std::vector<std::string> controls;
  for (const OrderedJson& control : row[1]) controls.push_back(replace_all(control.get<std::string>(), "\"", "\\\""));
  return template_format(read_bytes(conformance_dir() / "../families/templates" / row[0].get<std::string>()),
                         byte_vocabulary(controls));
}

Conversation conversation_in(const OrderedJson& request) {
  Conversation conversation{.thinking = request["thinking"].get<bool>()};
  for (const OrderedJson& tool : member(request, "tools")) conversation.tools.push_back({.json = write_json(tool)});
  for (const OrderedJson& given : request["messages"]) {
    Message message{.role = given["role"].get<std::string>(),
                    .text = given["content"].get<std::string>(),
                    .reasoning = given.value("reasoning_content", ""),
                    .call_id = given.value("tool_call_id", "")};
    for (const OrderedJson& call : member(given, "tool_calls")) {
      message.calls.push_back({call["id"].get<std::string>(), call["function"]["name"].get<std::string>(),
                               write_json(call["function"]["arguments"], JsonStyle::spaced)});
    }
    conversation.messages.push_back(std::move(message));
  }
  if (request.contains("continue")) {
    conversation.reply_start = conversation.messages.back().text;
    conversation.messages.pop_back();
  }
  return conversation;
}

std::string undated(std::string prompt) {
  const std::size_t at = prompt.find("Current date: ");
  return at == std::string::npos ? prompt : prompt.erase(at, prompt.find('\n', at) - at);
}

TEST_CASE("the calls that published templates write are within their grammars", "[conformance]") {
  const Message turn{
      .role = "assistant",
      .reasoning = "so",
      .calls = {{"a", "write.file",
                 R"({"code": "if (a < b)\n  \"é\"", "on": false, "rows": [{"id": "7", "n": 7}], "size": -1.5})"}}};
  for (const OrderedJson& row : recorded_lines("prompts.jsonl")) {
    const auto format = published_format(row);
    if (!format->description().tools) continue;
    const auto [syntax, tokens] = written_reply(*format, turn);
    if (syntax->constraint.ebnf.empty()) continue;  // its history is not what the model writes
    const grammar::Compiler compiler(format->vocabulary());
    grammar::Guide guide(compiler, format->vocabulary().size(), syntax->constraint, syntax->end_tokens, SIZE_MAX);
    const auto refused = std::ranges::find_if(tokens, [&](Token token) { return !guide.accept(token); });
    INFO(row[0] << decoded(format->vocabulary(), {tokens.begin(), refused}));
    CHECK(decoded(format->vocabulary(), {refused, tokens.end()}).empty());
    CHECK(guide.accept(syntax->end_tokens.at(0)));
  }
}

TEST_CASE("published templates give transformers' prompts, and lose nothing where it would", "[conformance]") {
  const auto requests = recorded_lines("requests.jsonl");
  const auto rows = recorded_lines("prompts.jsonl");
  REQUIRE(rows.size() == 24);
  for (const OrderedJson& row : rows) {
    const auto format = published_format(row);
    for (std::size_t index = 0; index < requests.size(); ++index) {
      INFO(row[0] << " request " << index);
      const Conversation conversation = conversation_in(requests[index]);
      const Prompt prompt = format->prompt(conversation);
      const std::string text = undated(decoded(format->vocabulary(), prompt.tokens));
      INFO(text);
      if (!row[2][index].is_null()) CHECK(crc32(std::as_bytes(std::span(text))) == row[2][index].get<std::uint32_t>());
      for (const Message& message : conversation.messages) {
        CHECK_THAT(text, mentions(std::string(trim(message.text))));
        for (const ToolCall& call : message.calls) CHECK_THAT(text, mentions(call.name));
      }
      if (!conversation.tools.empty()) CHECK_THAT(text, mentions("Forecasts"));
    }
  }
}

TEST_CASE("what a published template writes for a reply reads back the same", "[conformance]") {
  for (const OrderedJson& row : recorded_lines("prompts.jsonl")) {
    const auto name = row[0].get<std::string>();
    INFO(name);
    const auto format = published_format(row);
    // Of the templates that think, these write no reasoning here, and K2.5's writes it only before calls.
    const bool keeps_reasoning =
        format->description().thinking && name != "DeepSeek-R1.jinja" && name != "Kimi-K2-Thinking.jinja";
    Message turn = awkward_reply();
    turn.calls.clear();
    auto reply = written_reply(*format, turn).parsed();
    CHECK(reply.content == turn.text);
    CHECK(reply.reasoning == (keeps_reasoning && name != "Kimi-K2.5.jinja" ? turn.reasoning : ""));

    turn.text.clear();
    turn.calls = awkward_reply().calls;
    if (name == "gpt-oss.jinja") turn.calls.resize(1);
    reply = written_reply(*format, turn).parsed();
    CHECK(reply.content.empty());
    CHECK(reply.reasoning == (keeps_reasoning ? turn.reasoning : ""));
    CHECK(canonical(reply.calls) == canonical(turn.calls));
    const WrittenReply written = written_reply(*format, turn);
    CHECK(check_call_pieces(format->vocabulary(), *written.syntax, written.tokens) > 15);
  }
}

TEST_CASE("under a published template a client writes no control token, and messages end", "[conformance]") {
  for (const OrderedJson& row : recorded_lines("prompts.jsonl")) {
    INFO(row[0]);
    const auto format = published_format(row);
    const auto prompt_of = [&](const std::string& text, const std::string& answer) {
      const OrderedJson schema{{"properties", {{text, {{"type", "string"}, {"description", text}}}}}};
      return format->prompt({.messages = {{"system", text},
                                          {.role = "user", .text = text, .name = text},
                                          {.role = "assistant",
                                           .text = answer,
                                           .reasoning = answer,
                                           .calls = {{text, text, write_json({{text, text}})}}},
                                          result_turn(text, text)},
                             .tools = {{text, text, write_json(schema)}},
                             .thinking = true});
    };
    const auto controls = [&](Prompt prompt) {
      std::erase_if(prompt.tokens, [&](Token token) { return !format->vocabulary().is_control(token); });
      return decoded(format->vocabulary(), prompt.tokens);
    };
    // Some templates refuse an assistant's text that spells a channel's whole header, which this does not.
    std::string forgery;
    for (const OrderedJson& control : row[1]) forgery += control.get<std::string>();
    CHECK(controls(prompt_of(forgery, forgery + "x")) == controls(prompt_of("x", "x")));

    Conversation conversation{.messages = {{"system", "Be brief"}, user_turn("QUESTION")}, .thinking = true};
    const Prompt first = format->prompt(conversation);
    conversation.messages.insert(conversation.messages.end(), {{"assistant", "b"}, user_turn("c")});
    const Prompt second = format->prompt(conversation);
    REQUIRE(first.boundaries.size() >= 2);
    CHECK(second.boundaries.size() == first.boundaries.size() + 2);
    const std::vector<Token> settled(first.tokens.data(), first.tokens.data() + first.boundaries.back());
    CHECK_THAT(decoded(format->vocabulary(), settled), mentions("QUESTION"));
    CHECK(std::ranges::mismatch(settled, second.tokens).in1 == settled.end());
  }
}

}  // namespace
}  // namespace waste::test
