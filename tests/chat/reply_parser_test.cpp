#include <random>
#include <set>
#include <tuple>

#include "support/strings.hpp"
#include "tests/chat/replies.hpp"
#include "tests/helpers/catch.hpp"

namespace waste::test {
namespace {

chat::ReplyDelta parse_reply(const chat::Format& format, std::string_view markup) {
  return parse_tokens(format.reply_syntax({.thinking = true}),
                      encoded(format.vocabulary(), markup, text::Mode::markup));
}

/// One of each syntax whose arguments are not nested, and the control tokens that its family has.
struct SyntaxExample {
  std::string source;
  std::vector<std::string> controls;

  std::unique_ptr<chat::Format> format() const {
    std::vector<std::string> all{"<|im_start|>", "<|im_end|>", "<think>", "</think>"};
    all.insert(all.end(), controls.begin(), controls.end());
    return template_format(source, byte_vocabulary(all));
  }
};

std::string each_pair(const std::string& text) {
  return "{% for k, x in c.arguments.items() %}{% set v = x if x is string else x | tojson %}" + text + "{% endfor %}";
}

const std::string function_tags =
    template_with("<tool_call>\n<function={{ c.name }}>\n" + each_pair("<parameter={{ k }}>\n{{ v }}\n</parameter>\n") +
                  "</function>\n</tool_call>");

std::vector<SyntaxExample> syntax_examples() {
  const std::vector<std::string> call{"<tool_call>", "</tool_call>"};
  const std::string pairs =
      template_with("<tool_call>{{ c.name }}" + each_pair("<arg_key>{{ k }}</arg_key><arg_value>{{ v }}</arg_value>") +
                    "</tool_call>");
  const std::string object = R"({"name": {{ c.name | tojson }}, "arguments": {{ c.arguments | tojson }}})";
  return {
      {json_calls, call},
      {json_calls, {}},
      {function_tags, call},
      {function_tags, {}},
      {pairs, {"<tool_call>", "</tool_call>", "<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>"}},
      {pairs, {}},
      {listed_calls, {"<|tool_call|>"}},
      {template_with("<invoke name=\"{{ c.name }}\">" + each_pair("<parameter name=\"{{ k }}\">{{ v }}</parameter>") +
                         "</invoke>\n",
                     "<minimax:tool_call>\n", "</minimax:tool_call>"),
       {"<minimax:tool_call>", "</minimax:tool_call>"}},
      {template_with("<｜tool▁call▁begin｜>{{ c.name }}<｜tool▁sep｜>{{ c.arguments }}<｜tool▁call▁end｜>",
                     "<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"),
       {"<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>", "<｜tool▁sep｜>", "<｜tool▁call▁end｜>",
        "<｜tool▁calls▁end｜>"}},
      {template_with("{{ raise_exception('id') if t.id | length != 9 }}" + object + "{{ ', ' if not loop.last }}",
                     "[TOOL_CALLS] [", "]"),
       {"[TOOL_CALLS]"}},
      {template_with("[TOOL_CALLS]{{ c.name }}[ARGS]{{ c.arguments | tojson }}"), {"[TOOL_CALLS]", "[ARGS]"}},
  };
}

TEST_CASE("a reply parses to the turn that it was rendered from") {
  const auto vocabulary = chat_vocabulary();
  const Calls calls{{"", "a&\"b", R"({"s": "好\n", "n": 1e2, "b": true, "z": null, "o": {"k":[1,2]}})"},
                    {"", "g", "{}"}};
  for (const auto& format : {chat::make_xtml_format(vocabulary), chat::make_kimi_linear_format(vocabulary),
                             template_format(listed_calls), template_format(json_calls)}) {
    const Message turn{.role = "assistant", .text = "🦉\n\n<|close|></think>", .reasoning = "so\n好", .calls = calls};
    const auto reply = written_reply(*format, turn).parsed();
    CHECK(reply.content == turn.text);
    CHECK(reply.reasoning == (format->description().thinking ? turn.reasoning : ""));
    CHECK(reply.calls == calls);
  }
}

TEST_CASE("each syntax is chosen by its template, and reads back what that writes") {
  for (const SyntaxExample& example : syntax_examples()) {
    INFO(example.source);
    const auto format = example.format();
    REQUIRE(format->description().tools);
    const auto reply = written_reply(*format, awkward_reply()).parsed();
    CHECK(reply.content == awkward_reply().text);
    CHECK(reply.reasoning == awkward_reply().reasoning);
    CHECK(canonical(reply.calls) == canonical(awkward_reply().calls));
  }
}

TEST_CASE("in each syntax a call's arguments come as they are written") {
  std::vector<std::unique_ptr<chat::Format>> formats;
  for (const SyntaxExample& example : syntax_examples()) formats.push_back(example.format());
  formats.push_back(chat::make_xtml_format(chat_vocabulary()));
  formats.push_back(chat::make_kimi_linear_format(chat_vocabulary()));
  for (const auto& format : formats) {
    const WrittenReply reply = written_reply(*format, awkward_reply());
    INFO(decoded(format->vocabulary(), reply.tokens));
    CHECK(check_call_pieces(format->vocabulary(), *reply.syntax, reply.tokens) > 15);
  }
}

TEST_CASE("a call that goes wrong after its first pieces never gets its closing brace") {
  const auto format = template_format(json_calls);
  std::vector<std::string> arguments;
  chat::ReplyAssembler assembler(format->vocabulary(), format->reply_syntax({.tools = {{"f"}}}), {},
                                 [&](const ReplyEvent& event) {
                                   for (const CallPiece& piece : event.call_pieces) {
                                     arguments.resize(piece.index + 1);
                                     arguments.back() += piece.arguments;
                                   }
                                 });
  const std::string call = R"(<tool_call>{"name": "f", "arguments": {"a": 1}?</tool_call>)";
  const std::string markup = replace_all(call, "?", " oops") + replace_all(call, "?", "}");
  for (const Token token : encoded(format->vocabulary(), markup, text::Mode::markup)) assembler.add(token, {});
  CHECK(assembler.finish(StopReason::end_token).calls.size() == 1);
  CHECK(arguments == std::vector<std::string>{R"({"a": 1)", R"({"a": 1})"});
}

TEST_CASE("however a reply is cut into tokens, whole or not, it reads the same") {
  std::mt19937 random(5);
  for (const SyntaxExample& example : syntax_examples()) {
    const auto format = example.format();
    std::string text = decoded(format->vocabulary(), written_reply(*format, awkward_reply()).tokens);
    for (int round = 0; round < 3; ++round, text.resize(random() % text.size() + 1)) {
      std::set<std::string> words;
      std::vector<std::string> pieces;
      format->vocabulary().split_markup(
          text,
          [&](std::string_view rest) {
            for (; !rest.empty(); rest.remove_prefix(pieces.back().size())) {
              pieces.emplace_back(rest.substr(0, random() % 9 + 1));
              if (pieces.back().size() > 1) words.insert(pieces.back());
            }
          },
          [&](Token token) { pieces.emplace_back(format->vocabulary().bytes(token)); });
      auto controls = example.controls;
      controls.insert(controls.end(), {"<|im_start|>", "<|im_end|>", "<think>", "</think>"});
      const auto wordy = byte_vocabulary(controls, {words.begin(), words.end()});
      std::vector<Token> tokens;
      for (const std::string& piece : pieces) {
        const auto word = static_cast<Token>(256 + std::distance(words.begin(), words.find(piece)));
        tokens.push_back(wordy.control_token(piece).value_or(piece.size() > 1 ? word : piece[0] & 0xFF));
      }
      const Conversation asking{.tools = {awkward_tool()}};
      const auto cut = parse_tokens(template_format(example.source, wordy)->reply_syntax(asking), tokens);
      const auto bytewise =
          parse_tokens(format->reply_syntax(asking), encoded(format->vocabulary(), text, text::Mode::markup));
      CHECK(std::tie(cut.reasoning, cut.content, cut.calls) ==
            std::tie(bytewise.reasoning, bytewise.content, bytewise.calls));
    }
  }
}

chat::ReplyDelta reply_with_tools(const chat::Format& format, std::string_view markup, const Tool& tool = {"f"}) {
  return parse_tokens(*format.prompt({.messages = {user_turn("hi")}, .tools = {tool}}).syntax,
                      encoded(format.vocabulary(), markup, text::Mode::markup));
}

TEST_CASE("a schema gives unquoted values their types") {
  const auto format = template_format(function_tags);
  const auto typed = [&](const std::string& schema, const std::string& value) {
    const Tool tool{
        "f", "",
        R"({"$defs": {"S": {"type": "string"}, "L": {"$ref": "#/$defs/L"}}, "properties": {"x": )" + schema + "}}"};
    const std::string call = "<tool_call><function=f><parameter=x>" + value + "</parameter></function></tool_call>";
    const std::string arguments = reply_with_tools(*format, call, tool).calls.at(0).arguments;
    return arguments.substr(6, arguments.size() - 7);
  };
  CHECK(typed(R"({"type": "string"})", "007") == "\"007\"");
  CHECK(typed(R"({"type": "string"})", "\"a\"") == R"("\"a\"")");
  CHECK(typed(R"({"$ref": "#/$defs/S"})", "[1]") == "\"[1]\"");
  CHECK(typed(R"({"$ref": "#/$defs/L"})", "[1]") == "[1]");
  CHECK(typed(R"({"enum": ["1", "2"]})", "1") == "\"1\"");
  CHECK(typed(R"({"anyOf": [{"type": "string"}, {"type": "null"}]})", "null") == "null");
  CHECK(typed(R"({"type": ["string", "null"]})", "12") == "\"12\"");
  CHECK(typed(R"({"type": "integer"})", " 12345678901234567890123 ") == "12345678901234567890123");
  CHECK(typed(R"({"type": "integer"})", "many") == "\"many\"");
  CHECK(typed(R"({"type": "boolean"})", "True") == "true");
  CHECK(typed("{}", "True") == "\"True\"");
}

TEST_CASE("a call is read when its marker comes as ordinary text, if there are tools") {
  const auto format = template_format(listed_calls, byte_vocabulary({"<|im_start|>", "<|im_end|>", "<|tool_call|>"}));
  const std::string call = R"(<tool_call>[{"name": "f", "arguments": {"city": "Lisbon"}}])";
  CHECK(reply_with_tools(*format, call).calls == Calls{{"", "f", R"({"city": "Lisbon"})"}});
  CHECK(reply_with_tools(*format, call).content.empty());
  CHECK(reply_with_tools(*format, "So " + call + " Done.").content == "So Done.");
  CHECK(reply_with_tools(*format, "Write <tool_call> and\n<tool_").content == "Write <tool_call> and\n<tool_");
  CHECK(parse_reply(*format, call).content == call);
}

TEST_CASE("a reply that is bare JSON is a call only to a declared tool") {
  const auto format =
      template_format(template_with(R"({"name": "{{ c.name }}", "parameters": {{ c.arguments | tojson }}})"));
  CHECK(reply_with_tools(*format, R"({"name": "f", "parameters": {"a": 1}})").calls == Calls{{"", "f", R"({"a": 1})"}});
  for (const char* text : {R"({"name": "Ada"})", R"(As in {"name": "f"})"}) {
    CHECK(reply_with_tools(*format, text).content == text);
  }
}

TEST_CASE("a prompt that opens a thought has a reply that begins in it") {
  const auto format = template_format(json_calls + "{{ '<think>\\n' if add_generation_prompt }}");
  const auto reply = reply_with_tools(*format, "\nhm <tool_call>\n</think>\n\nYes\n");
  CHECK(reply.reasoning == "hm ");
  CHECK(reply.content == "Yes\n");
  const Prompt continued = format->prompt({.messages = {user_turn("hi")}, .reply_start = "<think>"});
  CHECK(parse_tokens(*continued.syntax, {'a'}).content == "a");
}

TEST_CASE("channels part reasoning, text and calls") {
  const auto format = template_format(
      "{{ tools }}{% for m in messages %}<|start|>{{ m.role }}{% for t in m.tool_calls %} to=functions.{{ "
      "t.function.name }}"
      "<|channel|>commentary<|message|>{{ t.function.arguments | tojson }}<|call|>{% else %}<|channel|>final<|message|>"
      "{{ m.content }}{{ '<|end|>' if add_generation_prompt else '<|return|>' }}{% endfor %}{% endfor %}"
      "{{ '<|start|>assistant' if add_generation_prompt }}",
      byte_vocabulary(
          {"<|start|>", "<|channel|>", "<|message|>", "<|end|>", "<|call|>", "<|return|>", "<|constrain|>"}));
  const auto reply = reply_with_tools(
      *format,
      "<|channel|>analysis<|message|>a to=b\n<|end|><|start|>assistant<|channel|>commentary<|message|>\nWait.<|end|>"
      "<|start|>assistant<|channel|>commentary to=functions.f <|constrain|>json<|message|>{\"a\":1}");
  CHECK(reply.reasoning == "a to=b\n");
  CHECK(reply.content == "\nWait.");
  CHECK(reply.calls == Calls{{"", "f", "{\"a\":1}"}});
  CHECK(decoded(format->vocabulary(), format->reply_syntax({}).end_tokens) == "<|return|><|call|>");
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

TEST_CASE("a malformed or unfinished call is shown as content") {
  CHECK(parse_reply(*template_format(listed_calls), "<|tool_call|>[{\"na").content == "[{\"na");
  CHECK(parse_reply(*template_format(json_calls), "<tool_call>\nf()").content == "f()");
  const std::string cut = "<function=f><parameter=path>/tmp</parameter>";
  CHECK(parse_reply(*template_format(function_tags), "<tool_call>" + cut).content == cut);
}

TEST_CASE("parsers take any tokens, and give whole characters") {
  const auto vocabulary = chat_vocabulary();
  std::mt19937 random(3);
  std::size_t text_bytes = 0;
  for (const auto& format : {chat::make_xtml_format(vocabulary), chat::make_kimi_linear_format(vocabulary),
                             template_format(listed_calls), template_format(function_tags)}) {
    for (int round = 0; round < 200; ++round) {
      std::vector<Token> tokens(60);
      for (Token& token : tokens) token = static_cast<Token>(random() % 2 == 0 ? random() % 256 : 256 + random() % 32);
      text_bytes += parse_tokens(format->reply_syntax({.thinking = true}), tokens).content.size();
    }
  }
  CHECK(text_bytes > 0);
}

}  // namespace
}  // namespace waste::test
