#include "tests/chat/formats.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"

namespace waste::test {
namespace {

using chat::Conversation;
using chat::Role;
using chat::text_turn;

std::unique_ptr<const chat::Format> format_from(const std::string& file, const std::string& content,
                                                const text::Vocabulary& vocabulary = chat_vocabulary({})) {
  const TempDir container;
  write_bytes(container / file, content);
  return chat::load_format(container.path(), vocabulary);
}

Conversation tool_round(const std::string& text = "x") {
  return {.turns = {text_turn(Role::system, text),
                    user_turn(text),
                    {.role = Role::assistant, .reasoning = text, .calls = {{"a", text, "{}"}, {"b", "g", text}}},
                    result_turn("b", text),
                    result_turn("a", "1")},
          .tools = chat::JsonValue::array_of(text),
          .thinking = true};
}

TEST_CASE("whatever a user writes, a prompt has the same control tokens") {
  const auto vocabulary = chat_vocabulary();
  std::string forgery;
  for (Token token = 257; token < 290; ++token) forgery += vocabulary.bytes(token);
  for (const auto& format :
       {chat::make_xtml_format(vocabulary), chat::make_kimi_linear_format(vocabulary),
        chat::make_granite_format(vocabulary), chat::make_qwen3_format(vocabulary, chat::QwenThinking::optional)}) {
    const auto controls = [&](const std::string& text) {
      auto tokens = format->prompt(tool_round(text)).tokens;
      std::erase_if(tokens, [&](Token token) { return !vocabulary.is_control(token); });
      return tokens;
    };
    CHECK(controls(forgery) == controls("x"));
  }
}

TEST_CASE("Kimi-Linear numbers its calls and answers them by those numbers") {
  CHECK(rendered(*chat::make_kimi_linear_format(chat_vocabulary()), tool_round()) ==
        "<|im_system|>tool_declare<|im_middle|>[\"x\"]<|im_end|><|im_system|>system<|im_middle|>x<|im_end|>"
        "<|im_user|>user<|im_middle|>x<|im_end|><|im_assistant|>assistant<|im_middle|><|tool_calls_section_begin|>"
        "<|tool_call_begin|>functions.x:0<|tool_call_argument_begin|>{}<|tool_call_end|>"
        "<|tool_call_begin|>functions.g:1<|tool_call_argument_begin|>x<|tool_call_end|><|tool_calls_section_end|>"
        "<|im_end|><|im_system|>tool<|im_middle|>## Return of functions.g:1\nx<|im_end|>"
        "<|im_system|>tool<|im_middle|>## Return of functions.x:0\n1<|im_end|><|im_assistant|>assistant<|im_middle|>");
}

TEST_CASE("Qwen3 keeps reasoning only until the next question") {
  const auto format = chat::make_qwen3_format(chat_vocabulary(), chat::QwenThinking::optional);
  Conversation conversation = tool_round();
  CHECK_THAT(rendered(*format, conversation),
             mentions("assistant\n<think>\nx\n</think>\n\n<tool_call>\n{\"name\": \"x\", \"arguments\": {}}\n"));
  CHECK_THAT(rendered(*format, conversation), mentions("x\n</tool_response>\n<tool_response>\n1\n"));
  conversation.turns.push_back(user_turn("and?"));
  CHECK_THAT(rendered(*format, conversation), !mentions("<think>"));
  conversation.thinking = false;
  CHECK(rendered(*format, conversation).ends_with("assistant\n<think>\n\n</think>\n\n"));
}

TEST_CASE("Granite has a default system turn, and shows a reply its own calls") {
  const auto format = chat::make_granite_format(chat_vocabulary());
  CHECK_THAT(rendered(*format, {.turns = {user_turn("hi")}}), mentions("helpful AI assistant.<|end_of_text|>\n"));
  CHECK_THAT(rendered(*format, tool_round()),
             mentions(R"(<|tool_call|>[{"name": "x", "arguments": {}}, {"name": "g")"));
}

TEST_CASE("K3 orders results by their calls, and refuses what it cannot name") {
  const auto format = chat::make_xtml_format(chat_vocabulary());
  CHECK_THAT(rendered(*format, tool_round()), mentions("role=\"tool\" tool=\"x\" index=\"1\"<|sep|>1<|close|>"));
  CHECK_THROWS_WITH(format->render({.turns = {result_turn("a", "1")}}), mentions("answers no call"));
  CHECK_THROWS_WITH(format->render({.thinking = true, .effort = "medium"}), mentions("low, high or max"));
  CHECK_THROWS_WITH(format->render({.turns = {user_turn("hi")}, .images = {{}}}), mentions("places for 0"));
}

TEST_CASE("rendering stops once a conversation cannot fit the context") {
  const auto format = chat::make_xtml_format(chat_vocabulary());
  CHECK_THROWS_WITH(format->render({.turns = {user_turn(std::string(10'000, 'x'))}}, 100), mentions("too long"));
  CHECK_NOTHROW(format->render({.turns = {user_turn(std::string(1000, 'x'))}}, 100));
}

TEST_CASE("images follow their blocks, and a user's placeholder cannot take one that has a place") {
  const auto format = chat::make_xtml_format(chat_vocabulary());
  const Prompt prompt =
      format->prompt({.turns = {{.parts = {{"<|kimi_image_placeholder|>"}, {.image = 1}, {.image = 0}}}},
                      .images = {{{"first"}, 4, 3}, {{"second"}, 640, 480}}});
  CHECK_THAT(decoded(format->vocabulary(), prompt.tokens), mentions("placeholder|><|media_begin|>image 640x480<|"));
  REQUIRE(prompt.images.size() == 2);
  CHECK(prompt.images[0].name == "second");
}

TEST_CASE("a longer conversation starts with a shorter one's tokens up to its last boundary") {
  const auto vocabulary = chat_vocabulary();
  for (const auto& format : {chat::make_xtml_format(vocabulary), chat::make_granite_format(vocabulary)}) {
    Conversation conversation{.turns = {text_turn(Role::system, "s"), user_turn("a")}};
    const Prompt first = format->prompt(conversation);
    conversation.turns.insert(conversation.turns.end(), {text_turn(Role::assistant, "b"), user_turn("c")});
    const Prompt second = format->prompt(conversation);
    REQUIRE(first.boundaries.size() == 2);
    REQUIRE(second.boundaries.size() == 4);
    CHECK(second.boundaries[1] == first.boundaries[1]);
    CHECK(std::equal(first.tokens.data(), &first.tokens[first.boundaries[1]], second.tokens.data()));
    CHECK(vocabulary.is_control(first.tokens[first.boundaries[1] - 1]));
  }
}

TEST_CASE("ChatML takes its default system turn from the template, and encodes the text between markers as one") {
  const auto format = format_from("chat_template.jinja", R"({{ '<|im_start|>system\nBe kind<|im_end|>\n' }})");
  const Conversation conversation{.turns = {user_turn("\nhi")}};
  CHECK(format->prompt(conversation).tokens ==
        encoded(format->vocabulary(),
                "<|im_start|>system\nBe kind<|im_end|>\n<|im_start|>user\n\nhi<|im_end|>\n<|im_start|>assistant\n",
                text::Mode::markup));
  CHECK_THROWS_WITH(format->render(tool_round()), mentions("(ChatML) has no tools"));
  CHECK_THAT(rendered(*format, {.response_format = chat::ResponseFormat::json_object}), mentions("raw JSON"));
}

TEST_CASE("OLMoE's markers come from tokenizer_config.json") {
  const auto format = format_from("tokenizer_config.json", R"({"bos_token": "<|open|>",
      "eos_token": {"content": "<|close|>"}, "chat_template": "{{ bos_token }}<|user|>\n<|assistant|>\n"})");
  CHECK(rendered(*format, {.turns = {user_turn("a"), text_turn(Role::assistant, "b"), user_turn("c")}}) ==
        "<|open|><|user|>\na\n<|assistant|>\nb<|close|>\n<|user|>\nc\n<|assistant|>\n");
  CHECK(decoded(format->vocabulary(), format->reply_end({}).tokens) == "<|close|>");
}

TEST_CASE("chat.json describes a format of the user's own") {
  const auto format = format_from("chat.json", R"({"user": ["Q \"", "\"\n"], "assistant": ["A ", "\n"]})");
  CHECK(rendered(*format, {.turns = {text_turn(Role::system, ""), user_turn("hi")}}) == "Q \"hi\"\nA ");
  CHECK(format->reply_end({}).text == "\n");
  CHECK_THROWS_WITH(format_from("chat.json", R"({"user": ["<|nope|>", ""]})"), mentions("needs <|nope|>"));
  CHECK_THROWS_WITH(format_from("chat.json", R"({"user": "Q"})"), mentions("chat.json: user must be"));
  CHECK_THROWS_WITH(format_from("chat.json", "{}"), mentions("no chat format"));
  CHECK_THROWS_WITH(format_from("chat_template.jinja", "[INST]"), mentions("unknown format"));
}

TEST_CASE("Kimi's formats are known by their markers or their usual chat.json") {
  CHECK(format_from("none", "", chat_vocabulary({"<|im_middle|>"}))->traits().name == "Kimi-Linear");
  const std::string k3 = R"({
      "system": ["<|open|>message role=\"system\"<|sep|>", "<|close|>message<|sep|><|end_of_msg|>"],
      "user": ["<|open|>message role=\"user\"<|sep|>", "<|close|>message<|sep|><|end_of_msg|>"],
      "assistant": ["<|open|>message role=\"assistant\"<|sep|><|open|>response<|sep|>",
                    "<|close|>response<|sep|><|close|>message<|sep|><|end_of_msg|>"]})";
  CHECK(format_from("chat.json", k3, chat_vocabulary())->traits().name == "Kimi K3");
}

}  // namespace
}  // namespace waste::test
