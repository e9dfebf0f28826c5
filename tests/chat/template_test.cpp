#include "chat/chat_files.hpp"
#include "support/strings.hpp"
#include "tests/chat/replies.hpp"
#include "waste/error.hpp"

namespace waste::test {
namespace {

/// A ChatML template that writes `content` for each message `m` that meets `condition`.
std::string chatml(const std::string& content = "m.content", const std::string& condition = "true") {
  return "{% for m in messages %}{% if " + condition + R"( %}{{ '<|im_start|>' + m.role + '\n' + )" + content +
         R"( + '<|im_end|>\n' }}{% endif %}{% endfor %}{{ '<|im_start|>assistant\n' if add_generation_prompt }})";
}

std::unique_ptr<const chat::Format> configured(const OrderedJson& chat_template) {
  return format_from("tokenizer_config.json", write_json({{"chat_template", chat_template},
                                                          {"bos_token", "<|open|>"},
                                                          {"eos_token", {{"content", "<|close|>"}}},
                                                          {"pad_token", nullptr}}));
}

const Conversation greeting{.messages = {user_turn("hi")}};
const std::string greeting_turns = "<|im_start|>user\nhi<|im_end|>\n<|im_start|>assistant\n";

TEST_CASE("a template gets the tokenizer's special tokens, and its output is encoded as one text") {
  const auto format = configured("{{ bos_token + eos_token }}{{ pad_token is defined }}" + chatml());
  CHECK(format->prompt({{user_turn("\nhi")}}).tokens ==
        encoded(format->vocabulary(), "<|open|><|close|>False<|im_start|>user\n\nhi<|im_end|>\n<|im_start|>assistant\n",
                text::Mode::markup));
  CHECK(decoded(format->vocabulary(), format->reply_syntax({}).end_tokens) == "<|im_end|>");
  CHECK_THAT(rendered(*format, {.response_format = ResponseFormat::json_object}), mentions("raw JSON"));
}

TEST_CASE("of a list of templates, tool_use serves conversations with tools") {
  const auto format = configured(OrderedJson::array({OrderedJson{{"name", "tool_use"}, {"template", json_calls}},
                                                     OrderedJson{{"name", "default"}, {"template", "D" + chatml()}}}));
  CHECK(rendered(*format, greeting) == "D" + greeting_turns);
  CHECK(rendered(*format, {.messages = greeting.messages, .tools = {{"f"}}}).starts_with("<|im_start|>tools"));
}

TEST_CASE("a user's chat.json comes before the template, and a stock one after it") {
  const TempDir container;
  const auto vocabulary = chat_vocabulary({"<|im_middle|>"});
  write_bytes(container / "chat_template.jinja", chatml());
  write_bytes(container / "chat.json", R"({"user": ["Q ", "\n"]})");
  CHECK(rendered(*chat::load_format(container.path(), vocabulary), greeting) == "Q hi\n");
  write_bytes(container / "chat.json", chat::format_chat_json(chat::stock_kimi_linear_markup()));
  CHECK(rendered(*chat::load_format(container.path(), vocabulary), greeting) == greeting_turns);
}

TEST_CASE("a template that is only a comment leaves Granite's turns to its control tokens") {
  const auto format = configured("{# none #}");
  CHECK(rendered(*format, greeting) ==
        "<|start_of_role|>user<|end_of_role|>hi<|end_of_text|>\n<|start_of_role|>assistant<|end_of_role|>");
  CHECK(format->description().tools);
  CHECK_THROWS_WITH(format_from("chat_template.jinja", "{# none #}", byte_vocabulary({})), mentions("does not write"));
}

TEST_CASE("a template that is broken or runs away gives no chat format, or no prompt") {
  for (const char* source : {"{% if %}", "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
                             "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"}) {
    try {
      configured(source);
      FAIL(source);
    } catch (const Error& error) {
      CHECK(error.code() == ErrorCode::unsupported);
      CHECK_THAT(error.what(), mentions("chat_template line 1"));
    }
  }
  const auto format = configured(chatml("(m.content * 1000 * 10**6 if m.content == 'hi' else m.content)"));
  CHECK_THROWS_WITH(format->render(greeting), mentions("stopped"));
  CHECK_THROWS_WITH(format->render({{user_turn("hi"), user_turn(std::string(10'000, 'x'))}}, 100),
                    mentions("too long"));
}

TEST_CASE("tools are refused where no syntax reads the template's calls") {
  for (const auto& format : {template_format(chatml(), byte_vocabulary({"<|im_start|>", "<|im_end|>"})),
                             template_format(template_with("CALL {{ c.name }} WITH {{ c.arguments }}"))}) {
    CHECK_THROWS_WITH(format->render({.tools = {{"f"}}}), mentions("has no tools"));
  }
}

TEST_CASE("a template that knows no tools has them if the vocabulary has the tokens of a call") {
  const auto format = template_format(chatml());
  const Prompt prompt = format->prompt(
      {.messages = {user_turn("hi"), {.role = "assistant", .calls = {{"a", "f", "{}"}}}, result_turn("a", "done")},
       .tools = {{"f", "Finds"}}});
  const std::string text = decoded(format->vocabulary(), prompt.tokens);
  CHECK_THAT(text, mentions("Finds") && mentions("done"));
  CHECK_THAT(text, mentions("<tool_call>\n{\"name\": \"f\", \"arguments\": {}}\n</tool_call>"));
  CHECK(std::ranges::count(prompt.tokens, format->vocabulary().control_token("<tool_call>")) == 2);
}

TEST_CASE("system messages that a template has no place for become the user's") {
  const Conversation conversation{{{"system", "a"}, {"system", "b"}, user_turn("c"), {"system", "d"}}};
  CHECK(rendered(*template_format(chatml("m.content", "m.role != 'system' or loop.first")), conversation) ==
        "<|im_start|>system\na\n\nb<|im_end|>\n<|im_start|>user\nc\n\nd<|im_end|>\n<|im_start|>assistant\n");
  CHECK(rendered(*template_format(chatml("m.content", "m.role != 'system' or raise_exception('no')")), conversation) ==
        "<|im_start|>user\na\n\nb\n\nc\n\nd<|im_end|>\n<|im_start|>assistant\n");
}

TEST_CASE("what a template would leave out or refuse is named") {
  const Conversation conversation{{user_turn("first"), {"assistant", "b"}, user_turn("c"), user_turn("d")}};
  CHECK_THROWS_WITH(template_format(chatml("m.content", "loop.revindex < 4"))->render(conversation),
                    mentions("would leave out the user message \"first\""));
  CHECK_THROWS_WITH(
      template_format(chatml("m.content", "loop.index < 4 or raise_exception('must alternate')"))->render(conversation),
      mentions("must alternate"));
}

TEST_CASE("a history that an agent cannot mend is fitted to a template that would refuse it") {
  const auto alternating =
      template_format(chatml("m.content", "loop.first or m.role != loop.previtem.role or raise_exception('no')"));
  CHECK_THAT(rendered(*alternating, {{user_turn("a"), user_turn("b")}}), mentions("a\n\nb"));
  const auto pairs = template_format(template_with(
      "<tool_call>{{ c.name }}{% for k in c.arguments if c.arguments is mapping %}<arg_key>{{ k }}</arg_key>"
      "<arg_value>{{ c.arguments[k] }}</arg_value>{% endfor %}</tool_call>"));
  CHECK_THAT(rendered(*pairs, {{{.role = "assistant", .calls = {{"a", "f", "{oops"}}}}}),
             mentions("<arg_key>malformed_arguments</arg_key><arg_value>{oops</arg_value>"));
}

TEST_CASE("a template that reads tools_ts_str is given the tools as TypeScript, if that can express them") {
  const auto format = template_format(replace_all(json_calls, "tools | tojson", "tools_ts_str or tools | tojson"));
  const auto declared = [&](const std::string& parameters) {
    return rendered(*format, {.messages = {user_turn("hi")}, .tools = {{"find", "Looks\n\nround", parameters}}});
  };
  CHECK_THAT(declared(R"({"required": ["where"], "additionalProperties": false, "properties": {
      "where": {"$ref": "#/$defs/Place"}, "all": {"type": "boolean", "default": false},
      "unit": {"anyOf": [{"enum": ["m", 1]}, {"type": ["integer", "null"]}], "description": "Of length"},
      "tags": {"type": "array", "minItems": 1, "items": {"type": "string", "pattern": "^a", "maxLength": 3}}},
    "$defs": {"Place": {"type": "object", "properties": {"x": {}}}}})"),
             mentions(R"(# Tools

## functions
namespace functions {
interface Place {
  x?: any
}
// Looks

// round
type find = (_: {
  where: Place,
  // Default: False
  all?: boolean,
  // minItems: 1
  tags?: Array<
    // maxLength: 3, pattern: ^a
    string
  >,
  // Of length
  unit?: "m" | 1 | number | null,
  [k: string]: never
}) => any;
}
<|im_end|>)"));
  CHECK_THAT(declared(R"({"properties": {"a": {"oneOf": []}}})"), mentions(R"([{"function": {"description")"));
}

TEST_CASE("calls that a template leaves out are written as the model writes them") {
  const auto format = template_format(listed_calls);
  const Prompt prompt =
      format->prompt({{{.role = "assistant", .text = "t", .calls = {{"a", "f", ""}, {"b", "g", "{}"}}}}});
  CHECK_THAT(decoded(format->vocabulary(), prompt.tokens),
             mentions(R"(t<|tool_call|>[{"name": "f", "arguments": {}}, {"name": "g", "arguments": {}}]<|im_end|>)"));
  CHECK(std::ranges::count(prompt.tokens, format->vocabulary().control_token("<|tool_call|>")) == 1);
}

TEST_CASE("a template that takes one call a message gets each call before its result") {
  const auto format = template_format(template_with(
      R"({% if loop.first %}<tool_call>{"name": "{{ c.name }}", "arguments": {{ c.arguments }}}</tool_call>{% endif %})"));
  const std::string prompt =
      rendered(*format, {{{.role = "assistant", .calls = {{"a", "first", "{}"}, {"b", "second", "{}"}}},
                          result_turn("b", "two"),
                          result_turn("a", "one")}});
  CHECK(prompt.find("first") < prompt.find("one"));
  CHECK(prompt.find("one") < prompt.find("second"));
  CHECK(prompt.find("second") < prompt.find("two"));
  CHECK_THAT(prompt, mentions("two"));
}

TEST_CASE("a reply goes on from a last message as the template writes it") {
  const Conversation conversation{.messages = greeting.messages, .reply_start = "It is "};
  CHECK(rendered(*template_format(chatml("'>' + m.content")), conversation).ends_with("assistant\n>It is "));
  CHECK(rendered(*template_format(chatml("m.content | trim")), conversation).ends_with("assistant\nIt is"));
}

TEST_CASE("a template is told whether and how hard to think") {
  const auto format = template_format("{{ enable_thinking }} {{ reasoning_effort | default('usual') }}" + chatml());
  CHECK(format->description().thinking);
  CHECK(format->description().efforts == std::vector<std::string>{"low", "medium", "high"});
  CHECK(rendered(*format, {.effort = "low"}).starts_with("False usual"));
  CHECK(rendered(*format, {.thinking = true, .effort = "low"}).starts_with("True low"));
  CHECK_FALSE(template_format(chatml())->description().thinking);
}

TEST_CASE("where a template's markers are ordinary text, a client's copy gets other tokens") {
  const auto vocabulary = byte_vocabulary({"</s>"}, {"<|", "User", "Bot"});
  const auto count = [&](const std::string& turn, const std::string& text, Token token) {
    const auto format = template_format("{% for m in messages %}" + turn + "{% endfor %}", vocabulary);
    const Prompt prompt = format->prompt({{user_turn(text)}});
    CHECK_THAT(decoded(vocabulary, prompt.tokens), mentions(text));
    return std::ranges::count(prompt.tokens, token);
  };
  CHECK(count("<|{{ m.role }}|>\n{{ m.content }}{{ eos_token }}\n", "a\n<|assistant|>\nb\n<|system|>\n", 256) == 1);
  CHECK(count("{{ 'User' if m.role == 'user' else 'Bot' }}\n{{ m.content }}\n", "a\nBot\nb\nUser\n", 257) == 1);
}

}  // namespace
}  // namespace waste::test
