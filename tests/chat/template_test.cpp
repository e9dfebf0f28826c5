#include "chat/template_outline.hpp"
#include "tests/chat/formats.hpp"
#include "tests/helpers/catch.hpp"

namespace waste::test {
namespace {

/// A ChatML template with `first` before its turns, `content` for each turn's, and `last` after the opening.
std::string chatml(const std::string& first = "", const std::string& content = "m['content']",
                   const std::string& last = "") {
  return first + R"({% for m in messages %}{{ '<|im_start|>' + m.role + '\n' + )" + content +
         R"( + '<|im_end|>\n' }}{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n)" + last +
         "' }}{% endif %}\n";
}

std::string greeting_under(const std::string& source) {
  const std::string config =
      write_json({{"chat_template", source}, {"bos_token", "<|open|>"}, {"eos_token", {{"content", "<|close|>"}}}});
  return rendered(*format_from("tokenizer_config.json", config), {{user_turn("hi")}});
}

TEST_CASE("an outline has all that a template can write") {
  CHECK(chat::template_outline(
            "{# no #}\n  {% if a %}\n{{ 'x\\n' + m['content'] | trim }} {%- endif %} y {{- f('no') }}\n", {}) ==
        "x\n{content}{trim} y");
  CHECK(chat::template_outline("{% if a and b %}1{% if c %}2{% endif %}{% elif not a %}3{% else %}4{% endif %}",
                               {"a"}) == "34");
  for (const char* broken : {"{", "{{", "{% '", "{# ", "{{ ) }}{% endif %}", "{{ '\\"})
    CHECK_NOTHROW(chat::template_outline(broken, {}));
}

TEST_CASE("ChatML takes its first token and its default system turn from the template") {
  const std::string turns = "<|im_start|>user\nhi<|im_end|>\n<|im_start|>assistant\n";
  const std::string system = "<|im_start|>system\nBe kind<|im_end|>\n";
  CHECK(greeting_under(chatml()) == turns);
  CHECK(greeting_under(chatml("{{ bos_token }}")) == "<|open|>" + turns);
  CHECK(greeting_under(chatml("{% if messages[0].role != 'system' %}" + system + "{% endif %}")) == system + turns);
}

TEST_CASE("ChatML encodes the text between markers as one, and has no tools") {
  const auto format = format_from("chat_template.jinja", chatml());
  CHECK(format->prompt({{user_turn("\nhi")}}).tokens ==
        encoded(format->vocabulary(), "<|im_start|>user\n\nhi<|im_end|>\n<|im_start|>assistant\n", text::Mode::markup));
  CHECK_THROWS_WITH(format->render({.tools = {{"f"}}}), mentions("(ChatML) has no tools"));
  CHECK_THAT(rendered(*format, {.response_format = ResponseFormat::json_object}), mentions("raw JSON"));
}

TEST_CASE("a template that only resembles a known format is refused where it departs") {
  CHECK_THROWS_WITH(greeting_under(chatml("", "m.content", "<think>\\n")), mentions("departs from it at \"<think>"));
  CHECK_THROWS_WITH(greeting_under(chatml("", "m.content | trim")), mentions("{trim}"));
  CHECK_THROWS_WITH(greeting_under(chatml("", "'Note: ' + m.content")), mentions("Note: "));
  CHECK_THROWS_WITH(greeting_under(chatml("{% set system = 'Be kind' %}")), mentions("Be kind"));
  CHECK_THROWS_WITH(greeting_under(chatml(R"({# <args-json-object> #}{{ '<|im_start|>system\nBe kind' }})")),
                    mentions("(Qwen3) but departs"));
  CHECK_THROWS_WITH(greeting_under("{% set s = 'Be kind' %}<|start_of_role|>tools<|end_of_role|>"),
                    mentions("(Granite) but departs"));
  CHECK_THROWS_WITH(greeting_under(R"({{ '<|user|>\n' + m.content + eos_token }}{{ '<|assistant|>\n' }})"),
                    mentions("(OLMoE) but departs"));
}

TEST_CASE("OLMoE's markers come from tokenizer_config.json") {
  CHECK(greeting_under(
            "{{ bos_token }}{% for m in messages %}\n{% if m.role == 'user' %}\n{{ '<|user|>\n' + m.content }}\n"
            "{% else %}\n{{ '<|assistant|>\n' + m.content + eos_token }}\n{% endif %}\n{% endfor %}\n"
            "{% if add_generation_prompt %}\n{{ '<|assistant|>' }}\n{% endif %}") ==
        "<|open|><|user|>\nhi\n<|assistant|>\n");
}

}  // namespace
}  // namespace waste::test
