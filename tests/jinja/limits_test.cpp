#include "tests/helpers/catch.hpp"
#include "tests/jinja/rendering.hpp"

namespace waste::test {
namespace {

constexpr jinja::Limits small{.steps = 200'000, .text_bytes = 100'000, .list_items = 1000, .memory_bytes = 1'000'000};

/// Runs `ns.v = step` many times.
std::string iterated(const std::string& first, const std::string& step, const std::string& after = "",
                     int times = 1000) {
  return "{% set ns = namespace(v=" + first + ") %}{% for i in range(" + std::to_string(times) +
         ") %}{% set ns.v = " + step + " %}{% endfor %}" + after;
}

std::string times(std::string_view text, int count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

TEST_CASE("a template that loops or grows without bound is stopped") {
  const auto [source, message] = GENERATE(table<std::string, std::string>({
      {"{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "200000 steps"},
      {"{% macro m(n) %}{{ m(n - 1) ~ m(n - 1) if n }}{% endmacro %}{{ m(50) }}", "200000 steps"},
      {iterated("[]", "[ns.v, ns.v]", "{{ ns.v == ns.v[:] }}{{ ns.v }}", 60), "100000 bytes"},
      {iterated("()", "(ns.v, ns.v)", "{{ {ns.v: 1} }}", 60), "200000 steps"},
      {"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "512 levels deep"},
      {"{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}", "512 levels deep"},
      {iterated("'a'", "ns.v + ns.v"), "a text of more than 100000 bytes"},
      {"{{ 'abc' * 10 ** 30 }}", "100000 bytes"},
      {"{{ [[1]]|tojson(indent=10 ** 12) }}", "100000 bytes"},
      {"{% for i in range(9999) %}" + times("x", 100) + "{% endfor %}", "100000 bytes"},
      {iterated("[1]", "ns.v + ns.v"), "a list of more than 1000 items"},
      {iterated("[]", "[ns.v]"), "nests a value more than 160 deep"},
      {iterated("[]", "[ns.v].count"), "nests a value more than 160 deep"},
      {iterated("[]", "ns.v + [('x' * 100) * 100]"), "1000000 bytes of values"},
      {"{{ range(*range(5000)) }}", "1000 arguments"},
  }));
  CAPTURE(source);
  CHECK_THROWS_WITH(render(source, OrderedJson::object(), small), mentions("line 1: stopped") && mentions(message));
}

TEST_CASE("a template that nests too deeply is refused before it overflows the stack") {
  const auto source = GENERATE("{{ " + times("(", 5000), "{{ " + times("not ", 5000), "{{ " + times("-", 5000),
                               "{{ a" + times(".b", 5000), "{{ a" + times("|e", 5000), "{{ a" + times(" if a", 5000),
                               times("{% if a %}", 5000), "{% set " + times("(", 5000));
  CHECK_THROWS_WITH(render(source), mentions("nested more than"));
}

TEST_CASE("long chains and values that hold themselves are harmless") {
  CHECK(render("{{ 0" + times(" + 1", 5000) + " }}").bytes() == "5000");
  CHECK(render(iterated("0", "namespace(next=[ns.v, ns])", "{{ ns.v.next[1] == ns }}", 5000)).bytes() == "True");
  CHECK(render("{% set ns = namespace() %}{% for x in 'ab' if x %}{% set ns.l = loop %}{{ loop.changed(loop) }}"
               "{% break %}{% endfor %}{{ ns.l.index }}{{ ns.l.last }}")
            .bytes() == "True1True");
}

TEST_CASE("steps and memory are linear in the conversation") {
  const auto source = GENERATE(
      as<std::string>(), "{% for m in messages %}{{ '<' + m.content|trim + '>' if messages[loop.index0] }}{% endfor %}",
      "{% set ns = namespace(all='') %}{% for m in messages %}{% set ns.all = ns.all + '<' + m.content ~ '>' %}"
      "{% endfor %}{{ ns.all }}",
      "{% for m in messages %}{% for i in range(messages|length) %}<{{ m.content }}>{% break %}{% endfor %}{% endfor "
      "%}");
  constexpr std::size_t count = 3000;
  const std::string content = times("é", 100);
  const OrderedJson given{{"messages", OrderedJson(count, OrderedJson{{"content", content}})}};
  CHECK(render(source, given, {.steps = 300 * count, .memory_bytes = 3000 * count}).bytes() ==
        times("<" + content + ">", count));
}

TEST_CASE("the default depth lets a macro walk the deepest JSON") {
  const auto deep = OrderedJson::parse(R"({"v": )" + times("[", 63) + times("]", 63) + "}");
  CHECK(render("{% macro m(v) %}{% if v is sequence %}[{% for x in v %}{% if true %}{{ '' + m(x) }}{% endif %}"
               "{% endfor %}]{% endif %}{% endmacro %}{{ m(v) }}",
               deep)
            .bytes() == deep["v"].dump());
}

}  // namespace
}  // namespace waste::test
