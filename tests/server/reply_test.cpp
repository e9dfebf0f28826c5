#include <cmath>

#include "chat/reply_assembler.hpp"
#include "server/responder.hpp"
#include "tests/chat/formats.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/server/helpers.hpp"

namespace waste::test {
namespace {

const std::string reply_with_call =
    "so END<|close|>think<|sep|><|open|>response<|sep|>好 E<|close|>response<|sep|><|open|>tools<|sep|>"
    "<|open|>call tool=\"f\" index=\"1\"<|sep|><|open|>argument key=\"a\" type=\"array\"<|sep|>[1, 2]"
    "<|close|>argument<|sep|><|close|>call<|sep|><|close|>tools<|sep|><|close|>message<|sep|><|end_of_msg|>";

/// What a K3 model that generates `markup` would have the server send, with END as a stop string.
struct ScriptedReply {
  explicit ScriptedReply(const std::string& markup, StopReason reason = StopReason::end_token) {
    const auto keep = [&](const ReplyEvent& event) { updates.push_back(server::Update::from(event, {})); };
    chat::ReplyAssembler assembler(format->vocabulary(), format->reply_syntax({.thinking = true}),
                                   {.stop_strings = {"END"}}, keep);
    assembler.begin({.prompt_tokens = 10, .reused_tokens = 4});
    for (const Token token : encoded(format->vocabulary(), markup, text::Mode::markup)) {
      if (!assembler.stopped()) assembler.add(token, {});
    }
    const Reply reply = assembler.finish(reason);
    outcome = {reply.reason, reply.stop_string, reply.usage};
    for (const auto& update : updates) whole.append(update);
  }

  /// The data of each event.
  std::vector<std::string> stream(server::Responder& responder) const {
    std::string text = responder.begin_stream(outcome.usage.prompt_tokens);
    for (const auto& update : updates) text += responder.stream(update);
    text += responder.end_stream(outcome);
    std::vector<std::string> events;
    for (std::size_t at = text.find("data: "); at != std::string::npos; at = text.find("data: ", at + 1)) {
      events.push_back(text.substr(at + 6, text.find("\n\n", at) - at - 6));
    }
    return events;
  }

  std::unique_ptr<chat::Format> format = chat::make_xtml_format(chat_vocabulary());
  std::vector<server::Update> updates;
  server::Update whole;
  server::Outcome outcome;
};

OrderedJson whole_body(server::Responder& responder, const server::Update& reply, const server::Outcome& outcome) {
  std::string text;
  responder.whole(reply, outcome, [&](std::string_view piece) { text += piece; });
  return json(text);
}

TEST_CASE("stop strings count in content only") {
  const ScriptedReply reply("END<|close|>think<|sep|><|open|>response<|sep|>a END b", StopReason::cancelled);
  CHECK(reply.whole.reasoning == "END");
  CHECK(reply.whole.content == "a ");
  CHECK(reply.outcome.reason == StopReason::stop_string);
}

TEST_CASE("a call that is cut short finishes with length") {
  const ScriptedReply reply(reply_with_call.substr(0, reply_with_call.find("2]")), StopReason::max_tokens);
  CHECK(reply.whole.calls.size() == 1);
  CHECK(reply.outcome.is_cut_short());
}

TEST_CASE("a reply with a call, sent back with its result, renders to the tokens that were generated") {
  const ScriptedReply reply(reply_with_call);
  const std::string id = reply.whole.calls.at(0).id;
  CHECK(id != ScriptedReply(reply_with_call).whole.calls.at(0).id);
  const auto check_history = [&](const auto parse, const std::string& body) {
    const std::string prompt = rendered(*reply.format, parse(server::Field(json(body)), {}).conversation);
    CHECK_THAT(prompt, mentions("think<|sep|>" + reply_with_call + "<|open|>message role=\"tool\" tool=\"f\""));
  };

  auto openai = whole_body(*server::make_openai_responder({}, "m"), reply.whole, reply.outcome);
  CHECK(text_in(openai["choices"][0]["finish_reason"]) == "tool_calls");
  CHECK(text_in(openai["usage"]["prompt_tokens_details"]["cached_tokens"]) == "4");
  check_history(server::parse_chat_completion,
                fmt::format(R"({{"messages": [{}, {{"role": "tool", "tool_call_id": "{}", "content": "3"}}]}})",
                            openai["choices"][0]["message"].dump(), id));

  auto anthropic = whole_body(*server::make_anthropic_responder("m"), reply.whole, reply.outcome);
  CHECK(text_in(anthropic["stop_reason"]) == "tool_use");
  CHECK(text_in(anthropic["usage"]["input_tokens"]) == "6");
  check_history(server::parse_anthropic_message,
                fmt::format(R"({{"thinking": {{"type": "enabled"}}, "messages": [{}, {{"role": "user", "content":
                                 [{{"type": "tool_result", "tool_use_id": "{}", "content": "3"}}]}}]}})",
                            anthropic.dump(), id));
}

TEST_CASE("OpenAI's stream adds up to the whole reply") {
  const ScriptedReply reply(reply_with_call);
  const auto events = reply.stream(*server::make_openai_responder({.stream_usage = true}, "m"));
  std::string reasoning, content, calls;
  for (std::size_t at = 0; at + 2 < events.size(); ++at) {
    auto delta = json(events[at])["choices"][0]["delta"];
    reasoning += text_in(delta["reasoning_content"]);
    content += text_in(delta["content"]);
    for (auto& call : delta["tool_calls"]) {
      calls += text_in(call["index"]) + text_in(call["function"]["name"]) + text_in(call["function"]["arguments"]);
    }
  }
  CHECK(reasoning == "so END");
  CHECK(content == "好 E");
  CHECK(calls == R"(0f0{"a": [1, 2]})");
  CHECK_THAT(events[events.size() - 3], mentions(R"("finish_reason":"tool_calls")"));
  CHECK_THAT(events[events.size() - 2], mentions(R"("choices":[],"usage")"));
  CHECK(events.back() == "[DONE]");
}

TEST_CASE("Anthropic's stream opens and closes one block after another") {
  std::string outline;
  for (const std::string& text : ScriptedReply(reply_with_call).stream(*server::make_anthropic_responder("m"))) {
    auto event = json(text);
    if (text_in(event["type"]) == "content_block_delta") continue;
    outline += text_in(event["type"]) + text_in(event["index"]) + text_in(event["content_block"]["type"]) + " ";
  }
  CHECK(outline ==
        "message_start content_block_start0thinking content_block_stop0 content_block_start1text content_block_stop1 "
        "content_block_start2tool_use content_block_stop2 message_delta message_stop ");
}

TEST_CASE("logprobs are those of the softmax, with the bytes of a token that is no character") {
  const auto vocabulary = byte_vocabulary({});
  server::Update update;
  const auto spell = [&](Token token) { return std::string(vocabulary.bytes(token)); };
  chat::ReplyAssembler assembler(vocabulary, {}, {.logprobs = 2},
                                 [&](const ReplyEvent& event) { update = server::Update::from(event, spell); });
  std::vector<float> logits(256, -1000);
  logits[0xE5] = std::log(1.F) + 50;
  logits['b'] = std::log(3.F) + 50;
  assembler.add(0xE5, logits);
  auto body = whole_body(*server::make_openai_responder({.generate = {.logprobs = 2}}, "m"), update, {});
  auto& entry = body["choices"][0]["logprobs"]["content"][0];
  CHECK(entry["bytes"].dump() == "[229]");
  CHECK(std::stod(text_in(entry["logprob"])) == Approx(std::log(0.25)).epsilon(1e-4));
  REQUIRE(entry["top_logprobs"].size() == 2);
  CHECK(text_in(entry["top_logprobs"][0]["token"]) == "b");
}

TEST_CASE("an error that blames a field is the client's, and no other is for what it mentions") {
  CHECK(server::ApiError::from(Error(ErrorCode::bad_file, "damaged", "messages[0].content[1]")).status() == 400);
  CHECK(server::ApiError::from(Error(ErrorCode::bad_file, "messages[0].content[1]: trunk.bin is damaged")).status() ==
        500);
}

TEST_CASE("a failure in mid-stream is an error event") {
  const auto error = server::ApiError::from(Error(ErrorCode::io, "cannot read"));
  CHECK_THAT(server::make_openai_responder({}, "m")->fail_stream(error), mentions(R"("type":"engine_error")"));
  CHECK(server::make_anthropic_responder("m")->fail_stream(error).starts_with("event: error\n"));
}

}  // namespace
}  // namespace waste::test
