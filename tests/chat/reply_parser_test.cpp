#include <random>

#include "tests/chat/formats.hpp"
#include "tests/helpers/catch.hpp"

namespace waste::test {
namespace {

using Calls = std::vector<ToolCall>;

chat::ReplyDelta parse_tokens(const chat::Format& format, const std::vector<Token>& tokens) {
  const auto parser = format.reply_syntax({.thinking = true}).make_parser();
  chat::ReplyDelta reply;
  for (std::size_t at = 0; at <= tokens.size(); ++at) {
    const auto delta = at < tokens.size() ? parser->feed(tokens[at]) : parser->finish();
    if (!is_valid_utf8(delta.content) || !is_valid_utf8(delta.reasoning)) FAIL("a character was split");
    reply.reasoning += delta.reasoning;
    reply.content += delta.content;
    reply.calls.insert(reply.calls.end(), delta.calls.begin(), delta.calls.end());
  }
  return reply;
}

chat::ReplyDelta parse_reply(const chat::Format& format, std::string_view markup) {
  return parse_tokens(format, encoded(format.vocabulary(), markup, text::Mode::markup));
}

TEST_CASE("a reply parses to the turn that it was rendered from") {
  const auto vocabulary = chat_vocabulary();
  const Calls calls{{"", "a&\"b", R"({"s": "好\n", "n": 1e2, "b": true, "z": null, "o": {"k":[1,2]}})"},
                    {"", "g", "{}"}};
  for (const auto& format :
       {chat::make_xtml_format(vocabulary), chat::make_kimi_linear_format(vocabulary),
        chat::make_granite_format(vocabulary), chat::make_qwen3_format(vocabulary, chat::QwenThinking::optional),
        chat::make_qwen3_format(vocabulary, chat::QwenThinking::opened)}) {
    const auto name = format->description().name;
    INFO(name);
    Conversation conversation{.messages = {user_turn("hi")}, .thinking = true};
    const auto opened = static_cast<std::ptrdiff_t>(format->prompt(conversation).tokens.size());
    conversation.messages.push_back(
        {.role = "assistant", .text = "🦉\n\n<|close|></think>", .reasoning = "so\n好", .calls = calls});
    conversation.wants_reply = false;
    const Prompt whole = format->prompt(conversation);
    const auto end = std::ranges::find(whole.tokens.begin() + opened, whole.tokens.end(), whole.syntax->end_tokens[0]);

    const auto reply = parse_tokens(*format, {whole.tokens.begin() + opened, end});
    CHECK(reply.content == "🦉\n\n<|close|></think>");
    CHECK(reply.reasoning == (name == "Kimi K3" || name == "Qwen3" ? "so\n好" : ""));
    CHECK(reply.calls == calls);
  }
}

TEST_CASE("K3's parser makes the best of a malformed reply") {
  const auto format = chat::make_xtml_format(chat_vocabulary());
  CHECK(parse_reply(*format, "a<|sep|>b<|close|>other<|sep|>c<|close|>thi").reasoning == "abc");
  CHECK(parse_reply(*format, "<|close|><|sep|>a<|open|>lost<|open|>response<|sep|>b<|end_of_msg|>c").content == "ab");
  const std::string call = "<|close|>think<|sep|><|open|>tools<|sep|>x<|open|>call tool=f id=\"7\"<|sep|>x";
  const auto cut = parse_reply(*format, call +
                                            "<|open|>argument type=string<|sep|>keyless<|close|>argument<|sep|>"
                                            "<|open|>argument key=b type=boolean<|sep|> TRUE <|close|>argument<|sep|>"
                                            "<|open|>argument key=a type=array<|sep|>[1,");
  CHECK(cut.content.empty());
  CHECK(cut.calls == Calls{{"7", "f", R"({"b": true, "a": "[1,"})"}});
  CHECK(parse_reply(*format, call + "<|open|>json<|sep|>{oops").calls == Calls{{"7", "f", "{oops"}});
}

TEST_CASE("a call that is not JSON is shown as content") {
  const auto vocabulary = chat_vocabulary();
  CHECK(parse_reply(*chat::make_granite_format(vocabulary), "<|tool_call|>[{\"na").content == "[{\"na");
  CHECK(parse_reply(*chat::make_qwen3_format(vocabulary, chat::QwenThinking::never), "<tool_call>\nf()").content ==
        "f()");
}

TEST_CASE("parsers take any tokens, and give whole characters") {
  const auto vocabulary = chat_vocabulary();
  std::mt19937 random(3);
  std::size_t text_bytes = 0;
  for (const auto& format :
       {chat::make_xtml_format(vocabulary), chat::make_kimi_linear_format(vocabulary),
        chat::make_granite_format(vocabulary), chat::make_qwen3_format(vocabulary, chat::QwenThinking::opened)}) {
    for (int round = 0; round < 200; ++round) {
      std::vector<Token> tokens(60);
      for (Token& token : tokens) token = static_cast<Token>(random() % 2 == 0 ? random() % 256 : 256 + random() % 32);
      text_bytes += parse_tokens(*format, tokens).content.size();
    }
  }
  CHECK(text_bytes > 0);
}

}  // namespace
}  // namespace waste::test
