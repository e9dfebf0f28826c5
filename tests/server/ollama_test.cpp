#include "server/ollama/ollama.hpp"

#include "tests/helpers/catch.hpp"

namespace waste::test {
namespace {

server::Request ollama_chat_request(const char* body) {
  return server::parse_ollama_chat(server::Field(OrderedJson::parse(body)), {});
}

}  // namespace

TEST_CASE("an Ollama history keeps its reasoning, calls and results") {
  const Conversation conversation = ollama_chat_request(R"({"think": "low", "messages": [
      {"role": "user", "content": "Warm?"},
      {"role": "assistant", "thinking": "Ask.", "tool_calls": [{"function": {"name": "sky", "arguments": {"at": "Oslo"}}}]},
      {"role": "tool", "tool_name": "sky", "content": "4"}],
      "tools": [{"type": "function", "function": {"name": "sky", "parameters": {"type": "object"}}}]})")
                                        .conversation;
  CHECK(conversation.messages.at(1).reasoning == "Ask.");
  CHECK(conversation.messages.at(1).calls == std::vector<ToolCall>{{"", "sky", R"({"at": "Oslo"})"}});
  CHECK(conversation.messages.at(2).name == "sky");
  CHECK(conversation.messages.at(2).parts.at(0).text == "4");
  CHECK(conversation.tools.size() == 1);
  CHECK((conversation.thinking && conversation.effort == "low"));
}

TEST_CASE("an Ollama request streams unless it says not to, and goes on from a last reply") {
  const server::Request request = ollama_chat_request(R"({"options": {"num_predict": -2, "num_ctx": 9}, "messages": [
      {"role": "user", "content": "Count."}, {"role": "assistant", "content": "One,"}]})");
  CHECK(request.stream);
  CHECK(request.generate.max_tokens == GenerateOptions().max_tokens);
  CHECK(request.conversation.reply_start == "One,");
}

TEST_CASE("an Ollama reply has its calls' arguments as objects, and one that was cut short as text") {
  const server::OllamaReplyForm form{server::OllamaRoute::chat, "m"};
  const auto responder = server::make_ollama_responder(form, {});
  server::Update update;
  update.reasoning = "Hm.";
  update.calls = {{"a", "sky", R"({"at": "Oslo"})"}, {"b", "sea", R"({"at": "Os)"}};
  const OrderedJson message = OrderedJson::parse(responder->stream(update))["message"];
  CHECK(message["thinking"] == "Hm.");
  CHECK(write_json(message["tool_calls"]) ==
        R"([{"id":"a","function":{"index":0,"name":"sky","arguments":{"at":"Oslo"}}}])");
  CHECK(message["content"] == R"(sea({"at": "Os))");
  CHECK(OrderedJson::parse(responder->sign_of_life({}))["done"] == false);
}

TEST_CASE("a time to keep a model is read as Ollama writes it") {
  using server::KeepAlive;
  using server::parse_keep_alive;
  CHECK(parse_keep_alive("90") == KeepAlive(90));
  CHECK(parse_keep_alive("1h0.5m250ms") == KeepAlive(3630.25));
  CHECK(parse_keep_alive("0s") == KeepAlive(0));
  CHECK(parse_keep_alive("-1m") == server::for_ever);
  CHECK(parse_keep_alive(std::string(400, '9')) == server::for_ever);
  for (const char* text : {"", "-", "m", "1..2s", "5 m", "1d", "nan"}) CHECK_FALSE(parse_keep_alive(text).has_value());
}

}  // namespace waste::test
