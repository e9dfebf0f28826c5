#include "tests/helpers/catch.hpp"
#include "tests/jinja/rendering.hpp"

namespace waste::test {
namespace {

/// With the client's ranges in «».
std::string marked(const jinja::Text& text) {
  std::string out;
  for (const auto& [bytes, origin] : text.spans()) {
    const bool client = origin == jinja::Origin::client;
    out.append(client ? "«" : "").append(bytes).append(client ? "»" : "");
  }
  return out;
}

TEST_CASE("a client's text stays the client's through every operation") {
  const auto given =
      OrderedJson::parse(R"({"c": "xß y", "n": 7, "d": {"k": ["v", 1]}, "f": "<%s{}", "lines": "a\nb"})");
  const auto [expression, expected] = GENERATE(table<std::string, std::string>({
      {"'<' + c + '>' ~ c", "<«xß y»>«xß y»"},
      {"('ab' + c + 'cd')[1:-1]", "b«xß y»c"},
      {"('ab' + c)[::-2]", "«yß»b"},
      {"('a' + c)[1] * 2", "«xx»"},
      {"('a' + c + 'b').split()|join('|')", "a«xß»|«y»b"},
      {"('a' + c + 'b').rpartition(' ')|join('|')", "a«xß»|« »|«y»b"},
      {"(' a' + c + ' ')|trim", "a«xß y»"},
      {"('a' + c).strip('ay').removeprefix('x')", "«ß »"},
      {"c.replace(' ', '_') ~ 'a-b'|replace('-', c)", "«xß»_«y»a«xß y»b"},
      {"c.join(['a', 'b'])", "a«xß y»b"},
      {"('a' + c)|upper ~ (c + 'A')|title", "A«XSS YXß Y»a"},
      {"('a' + c)|list|unique|sort|reverse|join", "«ßyx»a« »"},
      {"lines|indent(1)", "«a\n» «b»"},
      {"('<' + f)|e", "&lt;«&lt;%s{}»"},
      {"'[%s|%3d]' % (c, n)", "[«xß y»|«  7»]"},
      {"f % 'a' ~ f.format('a')", "«<»a«{}<%s»a"},
      {"'[{}|{!r}]'.format(c, c)", "[«xß y»|«'xß y'»]"},
      {"d|tojson", R"(«{"k": ["v", 1]}»)"},
      {"{'a': c, 'b': n}|tojson(ensure_ascii=true)", R"({"a": «"x\u00df y"», "b": «7»})"},
      {"[d, 'a']", "[«{'k': ['v', 1]}», 'a']"},
      {"d|first ~ '=' ~ (d|dictsort)[0][1][0]", "«k»=«v»"},
      {"'<|' ~ (n + 1) ~ '|' ~ (n|string|float|round|int) ~ '|' ~ range(n)[1] ~ '|>'", "<|«8»|«7»|«1»|>"},
      {"strftime_now(c + '%Y')", "«xß y»2024"},
      {"{'xß y': '<|a|>'}[c] ~ c|length", "<|a|>4"},
  }));
  CAPTURE(expression);
  CHECK(marked(render("{{ " + expression + " }}", given)) == expected);
}

TEST_CASE("origins pass through macros, blocks and namespaces") {
  CHECK(marked(render("{% macro m(v) %}<{{ v }}>{% endmacro %}{% set ns = namespace() %}"
                      "{% set ns.t %}[{{ m(c) }}]{% endset %}{% filter upper %}{{ ns.t }}{% endfilter %}",
                      {{"c", "x"}})) == "[<«X»>]");
}

TEST_CASE("the caller vouches for whole variables, or for parts of one") {
  const OrderedJson start = "<s>";
  const auto messages = OrderedJson::parse(R"([{"role": "user", "content": {"role": "x"}, "a/b": ["y"]}])");
  const auto trusts = [](std::string_view pointer) { return pointer == "/0/role" || pointer == "/0/a~1b"; };
  const std::vector<jinja::Variable> variables{{"bos", start, jinja::Origin::trusted},
                                               {"messages", messages, jinja::Origin::client, trusts}};
  const jinja::Template parsed(
      "{{ bos }}{% for m in messages %}<|{{ m.role }}|>{{ m.content.role }}{{ m['a/b'] }}{% endfor %}", "t");
  CHECK(marked(parsed.render(variables)) == "<s><|user|>«x»['y']");
}

}  // namespace
}  // namespace waste::test
