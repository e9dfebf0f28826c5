#include "chat/messages.hpp"
#include "server/image_source.hpp"
#include "server/responses/responses.hpp"
#include "support/base64.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/server/helpers.hpp"

namespace waste::test {
namespace {

/// Of a server without vision.
server::RequestPolicy blind_policy() {
  server::RequestPolicy policy;
  policy.load_image = [](const server::ImageSource& source) { return load_image(source, {}); };
  return policy;
}

/// Each message as ROLE=TEXT|
std::string outline_of(const Conversation& conversation) {
  std::string outline;
  for (const Message& message : conversation.messages) outline += message.role + "=" + chat::text_of(message) + "|";
  return outline;
}

std::string chat_outline(const std::string& messages) {
  const OrderedJson body = json(R"({"messages": [)" + messages + "]}");
  return outline_of(parse_chat_completion(server::Field(body), blind_policy()).conversation);
}

Conversation anthropic_conversation(const std::string& body) {
  return parse_anthropic_message(server::Field(json(body)), blind_policy()).conversation;
}

std::string responses_outline(const std::string& items) {
  server::ResponseStore store(0);
  const OrderedJson body = json(R"({"input": [)" + items + "]}");
  return outline_of(parse_response_request(server::Field(body), blind_policy(), store).request.conversation);
}

TEST_CASE("text parts do not run together") {
  CHECK(
      chat_outline(R"({"role": "user", "content": [{"type": "text", "text": "a"}, "b ", {"text": "c"}, "", "\nd"]})") ==
      "user=a\nb c\nd|");
}

TEST_CASE("a billing line is left out of a system message, wherever a gateway has put it") {
  const std::string line = "x-anthropic-billing-header: cc_version=2.1; cch=3b3b3;";
  for (const std::string& system : {line + "\n\nBe brief.\n", line + "Be brief.\n", line + " Be brief.\n",
                                    "Be brief.\n" + line, "Be brief.\n" + line + " cc_more=1\r\n"}) {
    CAPTURE(system);
    const std::string message = write_json({{"role", "developer"}, {"content", system}});
    CHECK(chat_outline(message) == "system=Be brief.\n|");
    CHECK(responses_outline(message) == "system=Be brief.\n|");
  }
  const std::string user = write_json({{"role", "user"}, {"content", line}});
  CHECK(outline_of(anthropic_conversation(R"({"system": [{"type": "text", "text": ")" + line + R"("}], "messages": [)" +
                                          user + "]}")) == "user=" + line + "|");
}

TEST_CASE("every block of an Anthropic history is shown, or has a placeholder") {
  const Conversation conversation = anthropic_conversation(R"({"messages": [
      {"role": "assistant", "content": [{"type": "redacted_thinking", "data": "x"},
          {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "q"}},
          {"type": "web_search_tool_result", "content": [{"type": "web_search_result", "title": "T", "url": "U"}]},
          {"type": "tool_use", "id": "1", "name": "read", "input": {}}]},
      {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "is_error": true, "content": [
          {"type": "document", "title": "a.txt", "source": {"type": "text", "data": "hello"}},
          {"type": "document", "source": {"type": "content", "content": [{"type": "text", "text": "more"}]}},
          {"type": "document", "source": {"type": "base64", "data": "JVBERi0="}},
          {"type": "tool_reference", "tool_name": "read"}]},
        {"type": "image", "source": {"type": "base64", "data": "AAAA"}}, {"type": "container_upload"}]}],
    "tools": [{"type": "web_search_20250305", "name": "web_search"}, {"type": "bash_20250124", "name": "bash"},
              {"name": "read", "input_schema": {}, "strict": true}]})");
  CHECK(outline_of(conversation) ==
        "assistant=[web_search was called with {\"query\": \"q\"}]\nT\nU|"
        "tool=Error: a.txt\nhello\nmore\n[a file that cannot be shown here]\n[the tool read can be called]|"
        "user=[an image that cannot be shown here]\n[content of type container_upload that cannot be shown here]|");
  REQUIRE(conversation.tools.size() == 2);
  CHECK_THAT(conversation.tools[0].parameters, mentions("command"));
  CHECK(conversation.tools[1].strict);
}

TEST_CASE("so is every part of an OpenAI history") {
  const std::string file = "data:text/plain;base64," + encode_base64("hello");
  CHECK(chat_outline(R"({"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}},
          {"type": "file", "file": {"filename": "a.txt", "file_data": ")" +
                     file + R"("}},
          {"type": "file", "file": {"filename": "b.pdf", "file_id": "1"}}]},
      {"role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]},
      {"role": "assistant", "refusal": "Never."},
      {"role": "assistant", "tool_calls": [{"id": "1", "type": "custom", "custom": {"name": "c", "input": "x"}}]},
      {"role": "tool", "content": {"rows": [1]}}, {"role": "function", "name": "f", "content": null})") ==
        "user=[an image that cannot be shown here]\na.txt\nhello\n[the file b.pdf that cannot be shown here]|"
        "assistant=No.|assistant=Never.|assistant=|tool={\"rows\": [1]}|tool=|");
}

TEST_CASE("so is every item of a response's input") {
  CHECK(responses_outline(R"({"type": "compaction", "encrypted_content": "x"},
      {"type": "reasoning", "summary": [], "encrypted_content": "another server's"},
      {"type": "web_search_call", "action": {"query": "q"}}, {"type": "item_reference", "id": "msg_lost"},
      {"type": "function_call_output", "call_id": "1", "output": [{"type": "input_image", "file_id": "1"}]})") ==
        "user=[an item of type compaction that cannot be shown here]|"
        "assistant=[web_search_call] {\"query\": \"q\"}\n[an earlier reply that cannot be shown here]|"
        "user=[an image that cannot be shown here]|");
}

TEST_CASE("an image that the user has just sent to OpenAI's routes is refused with the cure") {
  CHECK_THROWS_WITH(chat_outline(R"({"role": "user", "content": [{"type": "image_url", "image_url": "data:,"}]})"),
                    mentions("--vision"));
  CHECK_THROWS_WITH(
      responses_outline(R"({"role": "user", "content": [{"type": "input_image", "image_url": "data:,"}]})"),
      mentions("--vision"));
}

}  // namespace
}  // namespace waste::test
