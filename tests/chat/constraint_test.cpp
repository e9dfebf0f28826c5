// Replies drawn at random within each syntax's constraint, and read by its parser.

#include <cmath>
#include <random>

#include "chat/reply/table_constraint.hpp"
#include "grammar/guide.hpp"
#include "tests/chat/replies.hpp"
#include "waste/error.hpp"

namespace waste::test {
namespace {

const Tool strict_tool{.name = "set.light",
                       .parameters = R"({"type": "object", "required": ["room", "level", "tags"], "properties": {
    "room": {"type": "string", "minLength": 1, "maxLength": 4}, "level": {"type": "integer", "minimum": 1, "maximum": 9},
    "on": {"type": "boolean"}, "tags": {"type": "array", "maxItems": 2, "items": {"enum": ["a b", "7"]}}}})",
                       .strict = true};
const Tool other_tool{.name = "other", .parameters = R"({"properties": {"n": {"enum": [1]}}, "required": ["n"]})"};

void check_strict_call(const ToolCall& call) {
  INFO(call.arguments);
  CHECK(call.name == strict_tool.name);
  const OrderedJson arguments = OrderedJson::parse(call.arguments);
  CHECK(arguments.size() == (arguments.contains("on") ? 4 : 3));
  CHECK(arguments.value("on", OrderedJson(true)).is_boolean());
  CHECK_FALSE(arguments.at("room").get<std::string>().empty());
  CHECK((arguments.at("level").is_number_integer() && arguments["level"] >= 1 && arguments["level"] <= 9));
  CHECK((arguments.at("tags").is_array() && arguments["tags"].size() <= 2));
  for (const OrderedJson& tag : arguments["tags"]) CHECK((tag == "a b" || tag == "7"));
}

/// A model of noise, which would rather write `script` and then end.
chat::ReplyDelta drawn_reply(const text::Vocabulary& vocabulary, const ReplySyntax& syntax, unsigned seed,
                             std::string_view script = {}, std::size_t max_reasoning_tokens = SIZE_MAX) {
  const grammar::Compiler compiler(vocabulary);
  grammar::Guide guide(compiler, vocabulary.size(), syntax.constraint, syntax.end_tokens, max_reasoning_tokens);
  std::vector<Token> wishes = encoded(vocabulary, script, text::Mode::markup);
  std::mt19937 random(seed);
  std::vector<Token> tokens;
  for (Token token = 0;; tokens.push_back(token)) {
    REQUIRE(tokens.size() < 3000);
    token = tokens.size() < wishes.size() ? wishes[tokens.size()] : syntax.end_tokens[0];
    if (guide.accept(token)) {
      if (token == syntax.end_tokens[0]) break;
      continue;
    }
    if (guide.knows_next()) {
      token = guide.expected().front();
    } else {
      std::vector<float> logits(vocabulary.size());
      guide.mask(logits);
      do token = static_cast<Token>(random() % logits.size());
      while (std::isinf(logits[token]));
    }
    REQUIRE(guide.accept(token));
    if (std::ranges::count(syntax.end_tokens, token) > 0) break;
  }
  return parse_tokens(syntax, tokens);
}

/// With the markers that families have as control tokens as such, or with all of them as text.
text::Vocabulary marker_vocabulary(bool has_controls) {
  if (!has_controls) return byte_vocabulary({"<end>"});
  return byte_vocabulary({"<end>",
                          "<think>",
                          "</think>",
                          "<tool_call>",
                          "</tool_call>",
                          "<arg_key>",
                          "</arg_key>",
                          "<arg_value>",
                          "</arg_value>",
                          "<｜tool▁calls▁begin｜>",
                          "<｜tool▁call▁begin｜>",
                          "<｜tool▁sep｜>",
                          "<｜tool▁call▁end｜>",
                          "<｜tool▁calls▁end｜>",
                          "｜DSML｜",
                          "<|tool_calls_section_begin|>",
                          "<|tool_call_begin|>",
                          "<|tool_call_argument_begin|>",
                          "<|tool_call_end|>",
                          "<|tool_calls_section_end|>",
                          "<minimax:tool_call>",
                          "</minimax:tool_call>",
                          "]<]minimax[>[",
                          "<|start|>",
                          "<|channel|>",
                          "<|message|>",
                          "<|end|>",
                          "<|constrain|>",
                          "<|tool_call>",
                          "<tool_call|>",
                          "<|\\\"|>",
                          "<|tool_call|>",
                          "[TOOL_CALLS]",
                          "[ARGS]"});
}

ReplySyntax table_syntax(const text::Vocabulary& vocabulary, const chat::CallSyntax& calls, const Conversation& asked,
                         std::string_view opening = "assistant") {
  const chat::ReplyGrammar table{{"<think>", "</think>"}, calls};
  const std::vector<Token> prompt = encoded(vocabulary, opening, text::Mode::markup);
  const Conversation conversation = chat::normalised(asked);
  return {{256},
          "",
          chat::table_parsers(vocabulary, table, conversation.tools, prompt),
          chat::table_constraint(vocabulary, table, chat::Demands(conversation), prompt)};
}

TEST_CASE("in every syntax, a call that is required is one valid call of the right tool") {
  const text::Vocabulary vocabulary = marker_vocabulary(true);
  for (const chat::CallSyntax& calls : chat::reply_tables().calls) {
    INFO(calls.section_open << calls.open << calls.name_open << calls.name_end);
    const bool has_channels = calls.body == chat::CallBody::channels;
    const ReplySyntax syntax =
        table_syntax(vocabulary, calls,
                     {.tools = {other_tool, strict_tool}, .required_tool = strict_tool.name, .parallel_calls = false},
                     has_channels ? "assistant" : "<think>");
    for (unsigned seed = 0; seed < 3; ++seed) {
      const auto reply =
          drawn_reply(vocabulary, syntax, seed, has_channels ? "<|channel|>analysis<|message|>hm" : "hm");
      CHECK(reply.reasoning == "hm");
      CHECK(reply.content.empty());
      REQUIRE(reply.calls.size() == 1);
      check_strict_call(reply.calls[0]);
    }
  }
}

TEST_CASE("K3 is held to its calls, its schema and its budget of reasoning") {
  const auto vocabulary = chat_vocabulary();
  const auto format = chat::make_xtml_format(vocabulary);
  Conversation conversation{.messages = {user_turn("hi")},
                            .tools = {other_tool, strict_tool},
                            .tool_choice = ToolChoice::required,
                            .thinking = true,
                            .allowed_tools = {strict_tool.name}};
  for (unsigned seed = 0; seed < 3; ++seed) {
    const auto reply = drawn_reply(vocabulary, *format->prompt(conversation).syntax, seed, "thinking", 5);
    CHECK(reply.reasoning == "think");
    REQUIRE_FALSE(reply.calls.empty());
    for (const ToolCall& call : reply.calls) check_strict_call(call);
  }
  conversation = {.messages = {user_turn("hi")}, .schema = R"({"const": [1, "a"]})", .thinking = true};
  CHECK(drawn_reply(vocabulary, *format->prompt(conversation).syntax, 1, "so").content == R"([1, "a"])");
}

TEST_CASE("a call that the model opens by itself is held to the tools, and none opens where calls are barred") {
  const text::Vocabulary vocabulary = marker_vocabulary(GENERATE(true, false));
  const chat::CallSyntax& calls = chat::reply_tables().calls[0];
  const auto reply_to = [&](const Conversation& conversation, const std::string& call) {
    return drawn_reply(vocabulary, table_syntax(vocabulary, calls, conversation), 1,
                       fmt::format("Yes.\n<tool_call>\n{}\n</tool_call>", call));
  };
  const std::string sound = R"({"name": "other", "arguments": {"n":1}})";
  CHECK(reply_to({.tools = {other_tool}}, sound).calls == Calls{{"", "other", R"({"n":1})"}});
  const auto mended = reply_to({.tools = {other_tool}}, R"({"name": "wrong", "arguments": {"m": 2}})");
  CHECK(mended.content == "Yes.");
  CHECK(canonical(mended.calls) == std::vector<std::string>{R"(other{"n":1})"});
  CHECK(reply_to({.tools = {other_tool}, .tool_choice = ToolChoice::none}, sound).calls.empty());
  check_strict_call(
      reply_to({.tools = {other_tool, strict_tool}, .allowed_tools = {strict_tool.name}}, sound).calls.at(0));
}

TEST_CASE("a list of calls without its marker is a call if it names a tool, and is held to it") {
  const text::Vocabulary vocabulary = marker_vocabulary(true);
  const auto& table = chat::reply_tables().calls;
  const chat::CallSyntax& calls = *std::ranges::find(table, "<|tool_call|>", &chat::CallSyntax::open);
  const auto reply_to = [&](const Conversation& conversation, const std::string& script) {
    return drawn_reply(vocabulary, table_syntax(vocabulary, calls, conversation), 1, script);
  };
  const std::string sound = R"([{"name": "other", "arguments": {"n":1}}])";
  CHECK(reply_to({.tools = {other_tool}}, sound).calls == Calls{{"", "other", R"({"n":1})"}});
  check_strict_call(
      reply_to({.tools = {strict_tool}, .parallel_calls = false}, R"([{"name": "set.light", "arguments": {"m": 2}}])")
          .calls.at(0));
  CHECK(reply_to({.tools = {other_tool}, .tool_choice = ToolChoice::none}, sound).calls.empty());
  CHECK(reply_to({}, sound).content == sound);
  const std::string people = R"([{"name": "Ada"}, {"name": "other"}])";
  CHECK(reply_to({.tools = {other_tool}}, people).content == people);
}

TEST_CASE("a schema applies after the reasoning, which a budget closes") {
  const text::Vocabulary vocabulary = marker_vocabulary(GENERATE(true, false));
  const Conversation conversation{.schema = R"({"const": {"a": 1}})"};
  const auto whole =
      drawn_reply(vocabulary, table_syntax(vocabulary, {}, conversation), 1, "<think>not JSON</think>\n\nnor this");
  CHECK(whole.reasoning == "not JSON");
  CHECK(whole.content == R"({"a": 1})");
  CHECK(drawn_reply(vocabulary, table_syntax(vocabulary, {}, conversation), 1, "<think>not JSON", 3).reasoning ==
        "not");
  CHECK(drawn_reply(vocabulary, table_syntax(vocabulary, {}, {}, "<think>\n"), 1, "long", 0).reasoning.empty());
}

TEST_CASE("demands that cannot be met are refused when the conversation is rendered") {
  const auto format = template_format(json_calls);
  const auto field_of = [&](Conversation conversation) {
    conversation.messages = {user_turn("hi")};
    try {
      format->prompt(conversation);
    } catch (const Error& error) {
      return error.field();
    }
    return std::string();
  };
  Tool unique{.name = "u", .parameters = R"({"properties": {"a": {"uniqueItems": true}}})"};
  CHECK(field_of({.tools = {other_tool, unique}}).empty());
  OrderedJson many = OrderedJson::array();
  while (many.size() < 4000) many.push_back(fmt::format("{:0200}", many.size()));
  const Tool huge{.name = "h", .parameters = write_json({{"properties", {{"a", {{"enum", many}}}}}})};
  CHECK(field_of({.tools = {huge}}).empty());
  unique.strict = true;
  CHECK(field_of({.tools = {other_tool, unique}}) == "tools[1].parameters");
  CHECK(field_of(
            {.tools = {{.json = R"({"function": {"name": "f", "strict": true, "parameters": {"type": "null"}}})"}}}) ==
        "tools[0].parameters");
  CHECK(field_of({.schema = R"({"not": {"const": 1}})"}) == "schema");
  CHECK(field_of({.tool_choice = ToolChoice::required}) == "tool_choice");
  CHECK(field_of({.tools = {other_tool}, .allowed_tools = {"absent"}}) == "allowed_tools[0]");
  CHECK(field_of({.response_format = ResponseFormat::json_object, .reply_start = "Well"}) == "reply_start");
  CHECK(field_of({.response_format = ResponseFormat::json_object, .reply_start = "{\n  \"a\":"}).empty());
}

}  // namespace
}  // namespace waste::test
