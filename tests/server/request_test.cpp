#include <cmath>
#include <tuple>

#include "server/image_source.hpp"
#include "server/responses/responses.hpp"
#include "support/base64.hpp"
#include "support/strings.hpp"
#include "tests/chat/formats.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"
#include "tests/server/helpers.hpp"

namespace waste::test {
namespace {

using server::Field;

/// A chat request with one message and `fields` beside it. A later key replaces an earlier one.
server::Request chat_request(const std::string& fields, const server::RequestPolicy& policy = {}) {
  return parse_chat_completion(Field(json(R"({"messages": [{"role": "user", "content": "hi"}], )" + fields + "}")),
                               policy);
}

std::string refused_param(const std::string& fields) {
  try {
    chat_request(fields);
  } catch (const server::ApiError& error) {
    return error.status() == 400 ? text_in(json(error.body(server::Protocol::openai))["error"]["param"])
                                 : "another status";
  }
  return "accepted";
}

TEST_CASE("a broken field is refused by its path") {
  CHECK(refused_param(R"("messages": [])") == "messages");
  CHECK(refused_param(R"("messages": [7])") == "messages[0]");
  CHECK(refused_param(R"("messages": [{"role": "user", "content": ""}, {"role": "king"}])") == "messages[1].role");
  CHECK(refused_param(R"("messages": [{"role": "user", "content": 7}])") == "messages[0].content");
  CHECK(refused_param(R"("messages": [{"role": "user", "content": [{"type": "text"}]}])") ==
        "messages[0].content[0].text");
  CHECK(refused_param(R"("messages": [{"role": "user", "content": "", "tool_calls": [{"name": "f"}]}])") ==
        "messages[0].tool_calls");
  CHECK(refused_param(R"("messages": [{"role": "assistant", "tool_calls": [{"function": {"name": ""}}]}])") ==
        "messages[0].tool_calls[0].function.name");
  CHECK(refused_param(R"("temperature": 2.5)") == "temperature");
  CHECK(refused_param(R"("max_tokens": 0)") == "max_tokens");
  CHECK(refused_param(R"("top_k": -2)") == "top_k");
  CHECK(refused_param(R"("seed": 1.5)") == "seed");
  CHECK(refused_param(R"("n": 129)") == "n");
  CHECK(refused_param(R"("stop": ["a", 1])") == "stop[1]");
  CHECK(refused_param(R"("stream": "yes")") == "stream");
  CHECK(refused_param(R"("tool_choice": "requierd")") == "tool_choice");
  CHECK(refused_param(R"("response_format": {"type": "json"})") == "response_format.type");
  CHECK(refused_param(R"("tools": {})") == "tools");
  CHECK(refused_param(R"("reasoning": {"effort": "some"})") == "reasoning.effort");
  CHECK(refused_param(R"("thinking": "maybe")") == "thinking");
  CHECK(refused_param(R"("frequency_penalty": "x")") == "frequency_penalty");
  CHECK(refused_param(R"("logit_bias": {"a": 1})") == "logit_bias");
  CHECK(refused_param(R"("tool_choice": {"type": "web_search"})") == "tool_choice.type");
  CHECK(refused_param(R"("model": 7, "user": 7, "stop": null)") == "accepted");
}

TEST_CASE("a message without content is refused in either protocol, unless it is an empty reply") {
  const auto refusal = [](const auto parse, const std::string& role, const std::string& rest) -> std::string {
    try {
      parse(Field(json(R"({"messages": [{"role": ")" + role + '"' + rest + "}]}")), {});
    } catch (const server::ApiError& error) {
      return error.status() == 400 ? error.what() : "another status";
    }
    return "accepted";
  };
  for (const char* rest :
       {"", R"(, "contents": "hi")", R"(, "content": 7)", R"(, "content": {})", R"(, "content": [null])",
        R"(, "content": [{"type": "text"}])", R"(, "content": [{"type": "text", "text": null}])"}) {
    for (const std::string role : {"system", "developer", "user", "assistant"}) {
      CAPTURE(role, rest);
      const bool is_empty_reply = role == "assistant" && std::string_view(rest).empty();
      CHECK(refusal(server::parse_chat_completion, role, rest)
                .starts_with(is_empty_reply ? "accepted" : "messages[0].content"));
      CHECK(refusal(server::parse_anthropic_message, role, rest).starts_with("messages[0].content"));
    }
  }
  CHECK(refusal(server::parse_chat_completion, "tool", "").starts_with("messages[0].content"));
  CHECK(refusal(server::parse_chat_completion, "user", R"(, "content": null)").starts_with("messages[0].content"));
  CHECK(refusal(server::parse_chat_completion, "assistant", R"(, "content": null)") == "accepted");
  CHECK(refusal(server::parse_chat_completion, "assistant", R"(, "annotations": [], "refusal": null)") == "accepted");
  CHECK(refusal(server::parse_chat_completion, "user", R"(, "content": [])").starts_with("messages[0].content"));
  CHECK(refusal(server::parse_anthropic_message, "user", R"(, "content": [])").starts_with("messages[0].content"));
  CHECK(refusal(server::parse_chat_completion, "assistant", R"(, "tool_calls": [{"name": "f"}])") == "accepted");
  CHECK(refusal(server::parse_chat_completion, "assistant", R"(, "reasoning_content": "so")") == "accepted");
}

TEST_CASE("defaults and unusual numbers are read as WASTE reads them") {
  const auto request = chat_request(R"("seed": -2, "top_p": 0, "stop": "x")");
  CHECK(request.generate.seed == ~std::uint64_t{1});
  CHECK(request.generate.top_p > 0);
  CHECK(request.generate.max_tokens == std::numeric_limits<std::size_t>::max());
  CHECK(request.generate.stop_strings == std::vector<std::string>{"x"});
  CHECK(request.conversation.thinking);
  CHECK(request.conversation.effort == "max");
  CHECK(chat_request(R"("seed": 18446744073709551617)").generate.seed == 1U);
  CHECK(chat_request(R"("max_tokens": 9, "max_completion_tokens": 5)").generate.max_tokens == 5);
  CHECK_FALSE(chat_request(R"("reasoning_effort": "Minimal")").conversation.thinking);
  CHECK(chat_request(R"("reasoning_effort": "medium")", {.thinking = false, .efforts = {}}).conversation.thinking);
  const server::RequestPolicy three_efforts{.efforts = {"low", "medium", "high"}};
  CHECK(chat_request(R"("seed": 1)", three_efforts).conversation.effort.empty());
  CHECK(chat_request(R"("reasoning_effort": "medium")", three_efforts).conversation.effort == "medium");
  CHECK(chat_request(R"("reasoning_effort": "max")", three_efforts).conversation.effort == "high");
}

TEST_CASE("the server's defaults stand where a request is silent, and sentinels mean what they do elsewhere") {
  server::RequestPolicy policy;
  policy.defaults.max_tokens = 9;
  policy.defaults.temperature = 0.5F;
  policy.defaults.top_k = 20;
  const auto options =
      chat_request(R"("max_tokens": -1, "seed": -1, "top_k": -1, "stop": ["", null])", policy).generate;
  CHECK(options.max_tokens == 9);
  CHECK(options.temperature == 0.5F);
  CHECK(options.top_p == from_model<float>);
  CHECK(options.top_k == 0);
  CHECK_FALSE(options.seed);
  CHECK(options.stop_strings.empty());

  const auto given = chat_request(R"("min_p": 0.25, "presence_penalty": 1, "frequency_penalty": -1,
      "repeat_penalty": 1.5, "logit_bias": {"7": 2, "8": -100})")
                         .generate;
  CHECK(std::tuple(given.min_p, given.presence_penalty, given.frequency_penalty, given.repetition_penalty) ==
        std::tuple(0.25F, 1.F, -1.F, 1.5F));
  REQUIRE(given.logit_bias.size() == 2);
  CHECK(std::pair(given.logit_bias[0].token, given.logit_bias[0].bias) == std::pair(7, 2.F));
  CHECK(std::isinf(given.logit_bias[1].bias));
}

TEST_CASE("thinking is switched in every vendor's spelling") {
  for (const std::string spelling :
       {R"("thinking": ?)", R"("enable_thinking": ?)", R"("think": ?)", R"("reasoning": {"enabled": ?})",
        R"("chat_template_kwargs": {"thinking": ?})", R"("chat_template_kwargs": {"enable_thinking": ?})"}) {
    CAPTURE(spelling);
    CHECK_FALSE(
        chat_request(replace_all(spelling, "?", "false") + R"(, "reasoning_effort": "low")").conversation.thinking);
    CHECK(chat_request(replace_all(spelling, "?", "true"), {.thinking = false}).conversation.thinking);
  }
  for (const char* off :
       {R"("thinking": {"type": "disabled"})", R"("reasoning": {"effort": "none"})", R"("thinking_budget": 0)"}) {
    CHECK_FALSE(chat_request(off).conversation.thinking);
  }
  CHECK(chat_request(R"("reasoning_effort": "medium")").conversation.effort == "high");
  CHECK(chat_request(R"("reasoning": {"effort": "xhigh"})").conversation.effort == "max");
  CHECK(chat_request(R"("thinking": {"type": "enabled", "budget_tokens": 5})").generate.max_reasoning_tokens == 5);
  const auto body = json(R"({"messages": [{"role": "user", "content": "q"}], "output_config": {"effort": "high"}})");
  CHECK_FALSE(parse_anthropic_message(Field(body), {}).conversation.thinking);
}

TEST_CASE("a tool choice keeps its mode, its tools and its limit of one call") {
  const std::string allowed = R"("tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "?",
      "tools": [{"type": "function", "function": {"name": "f"}}, {"type": "web_search"}]}})";
  const auto automatic = chat_request(replace_all(allowed, "?", "auto")).conversation;
  CHECK(automatic.tool_choice == ToolChoice::automatic);
  CHECK(automatic.allowed_tools == std::vector<std::string>{"f"});
  CHECK(chat_request(replace_all(allowed, "?", "required")).conversation.tool_choice == ToolChoice::required);
  CHECK(chat_request(R"("tool_choice": {"type": "auto"})").conversation.tool_choice == ToolChoice::automatic);
  CHECK(chat_request(R"("tool_choice": {"type": "custom", "custom": {"name": "c"}})").conversation.required_tool ==
        "c");
  CHECK(chat_request(R"("functions": [{"name": "f"}], "function_call": {"name": "f"})").conversation.required_tool ==
        "f");
  CHECK_FALSE(chat_request(R"("parallel_tool_calls": false)").conversation.parallel_calls);
}

TEST_CASE("the same conversation in any protocol gives the same prompt") {
  const auto openai = json(R"({"messages": [
      {"role": "developer", "content": "s"}, {"role": "user", "content": "q"},
      {"role": "assistant", "content": "c", "reasoning_content": "r",
       "tool_calls": [{"id": "1", "function": {"name": "f", "arguments": "{\"a\": [1, 2]}"}}]},
      {"role": "tool", "tool_call_id": "1", "content": "18"}, {"role": "user", "content": "more"}],
    "tools": [{"type": "function", "function": {"name": "f", "description": "d", "parameters": {}}}],
    "tool_choice": {"type": "function", "function": {"name": "f"}}})");
  const auto anthropic =
      json(R"({"system": [{"type": "text", "text": "s"}], "thinking": {"type": "enabled"}, "messages": [
      {"role": "user", "content": "q"},
      {"role": "assistant", "content": [{"type": "thinking", "thinking": "r"}, {"type": "text", "text": "c"},
                                        {"type": "tool_use", "id": "1", "name": "f", "input": {"a": [1,2]}}]},
      {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "18"},
                                   {"type": "text", "text": "more"}]}],
    "tools": [{"name": "f", "description": "d", "input_schema": {}}], "tool_choice": {"type": "tool", "name": "f"}})");
  const auto format = chat::make_xtml_format(chat_vocabulary());
  const std::string prompt = rendered(*format, parse_chat_completion(Field(openai), {}).conversation);
  CHECK(prompt == rendered(*format, parse_anthropic_message(Field(anthropic), {}).conversation));
  const auto responses = json(R"({"instructions": "s", "input": [{"role": "user", "content": "q"},
      {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "r"}]},
      {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "c"}]},
      {"type": "function_call", "id": "fc", "call_id": "1", "name": "f", "arguments": "{\"a\": [1, 2]}"},
      {"type": "function_call_output", "call_id": "1", "output": [{"type": "input_text", "text": "18"}]},
      {"role": "user", "content": [{"type": "input_text", "text": "more"}]}],
    "tools": [{"type": "function", "name": "f", "description": "d", "parameters": {}}, {"type": "web_search"}],
    "tool_choice": {"type": "function", "name": "f"}})");
  server::ResponseStore store(0);
  CHECK(prompt == rendered(*format, parse_response_request(Field(responses), {}, store).request.conversation));
  CHECK_THAT(prompt, mentions("You must call the tool `f`"));
}

TEST_CASE("Anthropic's last assistant message is continued") {
  const auto body =
      json(R"({"messages": [{"role": "user", "content": "q"}, {"role": "assistant", "content": "It is"}]})");
  const auto conversation = parse_anthropic_message(Field(body), {}).conversation;
  CHECK(rendered(*chat::make_xtml_format(chat_vocabulary()), conversation).ends_with("response<|sep|>It is"));
}

TEST_CASE("images come from data URLs, from files only where allowed, and never from the network") {
  const TempDir folder;
  const std::string png = *decode_base64(
      "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==");
  write_bytes(folder / "a b.png", png);
  std::uint64_t reserved = 0;
  server::ImagePolicy policy{.reserve = [&](std::uint64_t bytes) { reserved += bytes; }};
  const OrderedJson part;
  const auto load = [&](const std::string& address) { return load_image({Field(part, "part"), address}, policy); };

  CHECK_THROWS_WITH(load("data:image/png;base64," + encode_base64(png)), mentions("--vision"));
  policy.accepted = true;
  CHECK(load("data:image/png;base64," + encode_base64(png)).bytes == png);
  CHECK_THROWS_WITH(load("data:image/png;base64,AA*A"), mentions("part is not valid base64"));
  CHECK_THROWS_WITH(load(folder / "a b.png"), mentions("--allow-local-images"));
  policy.local_files = true;
  CHECK(load("file://" + (folder / "a%20b.png").string()).bytes == png);
  CHECK(reserved == png.size());
  CHECK_THROWS_WITH(load(folder.path()), mentions("no regular file"));
  CHECK_THROWS_WITH(load("HTTP://example.invalid/a.png"), mentions("never fetched"));
}

/// A case's images are ready-made blocks, which may take the place of a placeholder in its text. Its effort and last
/// switch are the renderer's rather than a request's.
Conversation conversation_of_case(OrderedJson input) {
  std::size_t placed = 0;
  const OrderedJson blocks = member(input, "image_prompts");
  const auto next_image = [&](const auto&) { return Image{"", text_in(blocks.at(placed++))}; };
  const std::string effort = text_in(std::exchange(input["thinking_effort"], nullptr));
  auto conversation = parse_chat_completion(Field(input), {.load_image = next_image}).conversation;
  if (placed < blocks.size()) {
    constexpr std::string_view placeholder = "<|kimi_image_placeholder|>";
    const std::string text = conversation.messages.at(0).parts.at(0).text;
    const std::size_t at = text.find(placeholder);
    conversation.messages[0].parts = {{text.substr(0, at)}, {text.substr(at + placeholder.size()), next_image(0)}};
  }
  conversation.effort = effort;
  conversation.wants_reply = text_in(input["add_generation_prompt"]) != "false";
  return conversation;
}

TEST_CASE("requests render to the segments and ids of K3's reference", "[conformance]") {
  const auto format = chat::make_xtml_format(text::Vocabulary::load(conformance_dir() / "tokenizer"), bytes_as_markup);
  const auto cases = json(read_bytes(conformance_dir() / "chat/xtml_cases.json"));
  REQUIRE(cases["cases"].size() >= 38);
  for (const OrderedJson& example : cases["cases"]) {
    INFO(text_in(example["name"]));
    const auto conversation = conversation_of_case(example["input"]);
    const chat::Transcript transcript = format->render(conversation);
    auto segments = OrderedJson::array();
    for (const auto& segment : transcript.segments()) {
      segments.push_back(OrderedJson::array({segment.text, segment.mode == text::Mode::markup}));
    }
    CHECK(segments.dump() == example["segments"].dump());
    CHECK(format->prompt(conversation).tokens == example["ids"].get<std::vector<Token>>());
  }
}

}  // namespace
}  // namespace waste::test
