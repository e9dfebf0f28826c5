#include <cmath>

#include "chat/reply_assembler.hpp"
#include "server/responder.hpp"
#include "server/responses/responses.hpp"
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
    outcome.reason = reply.reason;
    outcome.stop_string = reply.stop_string;
    outcome.usage = reply.usage;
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
  responder.whole({&reply, 1}, outcome, [&](std::string_view piece) { text += piece; });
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

  auto anthropic = whole_body(*server::make_anthropic_responder({}, {}), reply.whole, reply.outcome);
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
  std::size_t pieces = 0;
  for (std::size_t at = 0; at + 2 < events.size(); ++at) {
    auto delta = json(events[at])["choices"][0]["delta"];
    reasoning += text_in(delta["reasoning_content"]);
    content += text_in(delta["content"]);
    for (auto& call : delta["tool_calls"]) {
      calls += text_in(call["function"]["name"]) + text_in(call["function"]["arguments"]);
      CHECK(call["index"] == 0);
      ++pieces;
    }
  }
  CHECK(reasoning == "so END");
  CHECK(content == "好 E");
  CHECK(calls == R"(f{"a": [1, 2]})");
  CHECK(pieces > 2);
  CHECK_THAT(events[events.size() - 3], mentions(R"("finish_reason":"tool_calls")"));
  CHECK_THAT(events[events.size() - 2], mentions(R"("choices":[],"usage")"));
  CHECK(events.back() == "[DONE]");
}

TEST_CASE("Anthropic's stream opens and closes one block after another") {
  std::string outline;
  for (const std::string& text : ScriptedReply(reply_with_call).stream(*server::make_anthropic_responder({}, {}))) {
    auto event = json(text);
    if (!text_in(event["delta"]["signature"]).empty()) outline += "signature ";
    if (text_in(event["type"]) == "content_block_delta") continue;
    outline += text_in(event["type"]) + text_in(event["index"]) + text_in(event["content_block"]["type"]) + " ";
  }
  CHECK(outline ==
        "message_start content_block_start0thinking signature content_block_stop0 content_block_start1text "
        "content_block_stop1 "
        "content_block_start2tool_use content_block_stop2 message_delta message_stop ");
}

TEST_CASE("a sign of life in Anthropic's stream is an empty delta of the open block, or of the likeliest one") {
  server::Request request;
  request.conversation.thinking = true;
  const auto responder = server::make_anthropic_responder(request, {});
  CHECK_THAT(responder->sign_of_life({}), mentions(R"("index":0,"delta":{"type":"thinking_delta","thinking":""})"));
  CHECK_THAT(responder->stream({.reasoning = "so"}), !mentions("content_block_start"));
  responder->stream({.call_pieces = {{0, "id", "f", "{"}}});
  CHECK_THAT(responder->sign_of_life({}),
             mentions(R"("index":1,"delta":{"type":"input_json_delta","partial_json":""})"));
}

TEST_CASE("the events of a response are numbered, nest, and end in the items of the whole one") {
  const ScriptedReply reply(reply_with_call);
  std::string outline;
  OrderedJson event;
  std::size_t number = 0;
  for (const std::string& text : reply.stream(*server::make_responses_responder({.summarises = true}))) {
    event = json(text);
    CHECK(event["sequence_number"] == number++);
    const std::string step = text_in(event["type"]).substr(9) + text_in(event["output_index"]) + " ";
    if (!outline.ends_with(step)) outline += step;
  }
  CHECK(outline ==
        "created in_progress output_item.added0 reasoning_summary_part.added0 reasoning_summary_text.delta0 "
        "reasoning_summary_text.done0 reasoning_summary_part.done0 output_item.done0 output_item.added1 "
        "content_part.added1 output_text.delta1 output_text.done1 content_part.done1 output_item.done1 "
        "output_item.added2 function_call_arguments.delta2 function_call_arguments.done2 output_item.done2 completed ");
  auto whole = whole_body(*server::make_responses_responder({.summarises = true}), reply.whole, reply.outcome);
  for (OrderedJson* response : {&whole, &event["response"]}) {
    for (OrderedJson& item : (*response)["output"]) item.erase("id");
  }
  CHECK(whole["output"].dump() == event["response"]["output"].dump());
  CHECK(text_in(whole["output"][0]["summary"][0]["text"]) == "so END");
}

TEST_CASE("a custom tool of a namespace is a function to the model, and itself to the client") {
  server::ResponseStore store(0);
  const std::string tools = R"("include": ["reasoning.encrypted_content"],
      "tools": [{"type": "namespace", "name": "files", "tools": [{"type": "custom", "name": "patch"}]}])";
  const auto [request, responder] =
      parse_response_request(server::Field(json(R"({"input": "q", )" + tools + "}")), {}, store);
  CHECK(request.conversation.tools.at(0).name == "files__patch");

  std::string events = responder->stream({.reasoning = "好", .call_pieces = {{0, "id", "files__patch", ""}}});
  for (const char byte : std::string_view(R"({"input": "a\n\"b\ud83e\udd89\\"})")) {
    events += responder->stream({.call_pieces = {{0, "", "", std::string(1, byte)}}});
  }
  CHECK_THAT(events, mentions(R"("delta":"🦉")"));
  const std::string ending = responder->end_stream({});
  OrderedJson output = json(ending.substr(ending.rfind("data: ") + 6))["response"]["output"];
  CHECK(text_in(output[1]["type"]) + text_in(output[1]["namespace"]) + text_in(output[1]["name"]) ==
        "custom_tool_callfilespatch");
  CHECK(text_in(output[1]["input"]) == "a\n\"b🦉\\");

  output[0].erase("content");
  const auto next = json(fmt::format(R"({{"input": {}, {}}})", output.dump(), tools));
  const Message turn = parse_response_request(server::Field(next), {}, store).request.conversation.messages.at(0);
  CHECK(turn.reasoning == "好");
  CHECK(turn.calls == std::vector<ToolCall>{{"id", "files__patch", R"({"input": "a\n\"b🦉\\"})"}});
}

TEST_CASE("the store of responses drops those least recently used, and keeps none larger than itself") {
  server::ResponseStore store(3000);
  const auto add = [&](const char* id, std::size_t bytes) { store.add({id, std::string(bytes, 'x'), "", ""}); };
  add("a", 1000);
  add("b", 1000);
  CHECK(store.find("a"));
  add("c", 1000);
  add("d", 3000);
  CHECK((store.find("a") && !store.find("b") && store.find("c") && !store.find("d")));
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
  update.content = "x";
  auto response = whole_body(*server::make_responses_responder({.has_logprobs = true}), update, {});
  CHECK(response["output"][0]["content"][0]["logprobs"][0].dump() == entry.dump());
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
  CHECK(server::make_anthropic_responder({}, {})->fail_stream(error).starts_with("event: error\n"));
  CHECK_THAT(server::make_responses_responder({})->fail_stream(error), mentions("event: response.failed\n"));
}

}  // namespace
}  // namespace waste::test
