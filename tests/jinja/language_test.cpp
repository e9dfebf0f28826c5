// What transformers gives is in tests/data/templates, as recorded by tools/compare/templates.py --record.

#include <sstream>

#include "support/checksum.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"
#include "tests/jinja/rendering.hpp"
#include "waste/error.hpp"

namespace waste::test {
namespace {

std::vector<OrderedJson> recorded(const char* name) {
  std::istringstream lines(read_bytes(data_dir() / "templates" / name));
  std::vector<OrderedJson> rows;
  for (std::string line; std::getline(lines, line);) rows.push_back(OrderedJson::parse(line));
  REQUIRE(rows.size() > 1);
  return rows;
}

void check_refusal(const std::string& source, ErrorCode code, const std::string& message) {
  CAPTURE(source);
  try {
    render(source);
    FAIL_CHECK("it was rendered");
  } catch (const Error& error) {
    CHECK(error.code() == code);
    CHECK_THAT(error.what(), mentions(message));
  }
}

TEST_CASE("the language gives what jinja2 gives, and refuses what it refuses") {
  const auto rows = recorded("language.jsonl");
  for (const OrderedJson& row : std::span(rows).subspan(1)) {
    const auto source = row[0].get<std::string>();
    CAPTURE(source);
    if (row[1].is_null()) {
      CHECK_THROWS_AS(render(source, rows[0]), Error);
    } else {
      CHECK(render(source, rows[0]).bytes() == row[1].get<std::string>());
    }
  }
}

TEST_CASE("published templates render as transformers renders them", "[conformance]") {
  const auto conversations = recorded("conversations.jsonl");
  for (const OrderedJson& row : recorded("published.jsonl")) {
    const auto name = row[0].get<std::string>();
    const std::string source = read_bytes(conformance_dir() / "../families/templates" / name);
    for (std::size_t index = 0; index < conversations.size(); ++index) {
      CAPTURE(name, index);
      if (row[1][index].is_null()) {
        CHECK_THROWS_AS(render(source, conversations[index]), Error);
        continue;
      }
      const jinja::Text text = render(source, conversations[index]);
      CHECK(crc32(std::as_bytes(std::span(text.bytes()))) == row[1][index].get<std::uint32_t>());
      // The conversations hold this spelling, and these templates do not.
      if (source.find("<|im_end|>") != std::string::npos) continue;
      for (const auto& [bytes, origin] : text.spans()) {
        CHECK((origin == jinja::Origin::client || bytes.find("im_end") == std::string_view::npos));
      }
    }
  }
}

TEST_CASE("what is not supported is named, with its line") {
  const auto check = [](const std::string& source, const std::string& construct) {
    check_refusal("a\n\n" + source, ErrorCode::unsupported, "chat.jinja line 3: " + construct + " is not supported");
  };
  check("{% include 'x' %}", "the tag 'include'");
  check("{% for x in [] %}{{ x|wordwrap }}{% endfor %}", "the filter 'wordwrap'");
  check("{% if true %}{{ 1|wordwrap }}{% endif %}", "the filter 'wordwrap'");
  check("{{ [1]|map('wordwrap')|list }}", "the filter 'wordwrap'");
  check("{{ 1 is filter }}", "the test 'filter'");
  check("{{ 'a'.zfill(3) }}", "the function 'zfill'");
  check("{{ cycler(1) }}", "the function 'cycler'");
  check("{{ [1]|select }}", "printing a generator");
  check("{{ 10 ** 40 }}", "an integer above 1e+36");
  check("{{ '%c' % 65 }}", "the format '%c'");
  check("{{ strftime_now('%s') }}", "the time format '%s'");
}

TEST_CASE("wrong syntax is refused with its line") {
  check_refusal("{{ 'a\nb' }}\n{{ 1 + }}", ErrorCode::bad_file, "line 3: expected an expression, not '}}'");
  check_refusal("{% if 1 %}\n\nx", ErrorCode::bad_file, "expected 'endif', but the template ends");
  check_refusal("{% if 1 %}\n{% endfor %}", ErrorCode::bad_file,
                "line 2: the tag 'endfor' is unknown here, before 'endif'");
  check_refusal("{% break %}", ErrorCode::bad_file, "'break' is outside a loop");
  check_refusal("\n{# x", ErrorCode::bad_file, "line 2: a comment is not closed");
  check_refusal("\n\xFF", ErrorCode::bad_file, "line 2: the text is not UTF-8");
}

TEST_CASE("a template's own refusal, and Python's, say why on one line") {
  check_refusal("\n{{ raise_exception('No\nuser.') }}", ErrorCode::invalid_argument, "chat.jinja line 2: No user.");
  check_refusal("{{ {}.function.name }}", ErrorCode::invalid_argument, "'function' is undefined");
  check_refusal("{{ 'a' + [] }}", ErrorCode::invalid_argument, "cannot compute str + list");
  check_refusal("{{ [].append(1) }}", ErrorCode::invalid_argument, "list.append() changes its object");
}

TEST_CASE("a template knows the variables that it names") {
  const jinja::Template parsed("tools {{ m.documents }}{% if false %}{{ thinking }}{% endif %}", "t");
  CHECK(parsed.mentions("thinking"));
  CHECK_FALSE(parsed.mentions("tools"));
  CHECK_FALSE(parsed.mentions("documents"));
}

TEST_CASE("an integer beyond 64 bits keeps its digits") {
  const std::string digits = "-10000000000000000000000001";
  const OrderedJson given{{"v", OrderedJson::binary({digits.begin(), digits.end()})}};
  CHECK(render("{{ v|tojson }}", given).bytes() == digits);
}

TEST_CASE("input that is not UTF-8 is repaired") {
  CHECK(render("{{ s[::-1] }}", {{"s", "a\xE5z"}}).bytes() == "z\uFFFDa");
}

}  // namespace
}  // namespace waste::test
