#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "grammar/guide.hpp"
#include "grammar/lark_rules.hpp"
#include "grammar/string_rules.hpp"
#include "grammar/value_rules.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/text/vocabularies.hpp"

namespace waste::test {
namespace {

using Texts = std::vector<std::string>;

void check_values(const std::string& json, const Texts& allowed, const Texts& refused,
                  grammar::Rigour rigour = grammar::Rigour::whole) {
  INFO(json);
  const grammar::Schema schema(parse_ordered_json(json, "schema"), rigour, "schema");
  grammar::Rules rules;
  const std::string ebnf = rules.finish(grammar::ValueRules(rules, schema, {}).value(), "schema");
  const grammar::Compiler compiler(byte_vocabulary({}));
  const auto is_allowed = [&](const std::string& text) {
    grammar::Matcher matcher(compiler, 256, ebnf);
    return matcher.accept(text) && matcher.is_whole();
  };
  for (const Texts* texts : {&allowed, &refused}) {
    for (const std::string& text : *texts) {
      INFO(text);
      CHECK(is_allowed(text) == (texts == &allowed));
    }
  }
}

TEST_CASE("numbers keep to their type, bounds and multiples") {
  check_values(R"({"type": "integer"})", {"0", "-12"}, {"1.5", "01", "-", "\"1\""});
  check_values(R"({"type": "number"})", {"0", "-1.5e10"}, {"1e999", ".5", "1."});
  check_values(R"({"type": "integer", "minimum": -2.5, "exclusiveMaximum": 130})", {"-2", "0", "129"}, {"-3", "130"});
  check_values(R"({"type": "integer", "minimum": 5, "exclusiveMinimum": true})", {"6", "123456"}, {"5", "-7"});
  check_values(R"({"type": "number", "exclusiveMinimum": 0, "maximum": 1})", {"0.001", "1", "1.0"},
               {"0", "0.0", "1.01"});
  check_values(R"({"type": "number", "maximum": -0.5})", {"-0.5", "-1234.25"}, {"-0.4", "0"});
  check_values(R"({"multipleOf": 15, "minimum": 1, "maximum": 60})", {"15", "60"}, {"0", "20", "75"});
  check_values(R"({"type": "integer", "multipleOf": 7, "minimum": 0})", {"0", "1001"}, {"-7", "1002"});
}

TEST_CASE("strings are whole characters, and keep to their length, pattern or format") {
  check_values(
      R"({"type": "string"})", {R"("")", R"("é好🦉\n\"\u00e9\ud83e\udd89")"},
      {"\"\n\"", R"("\ud83e")", "\"\xED\xA0\x80\"", "\"\xC0\x80\"", "\"\xE0\x80\x80\"", "\"\xF4\x90\x80\x80\""});
  check_values(R"({"minLength": 2, "maxLength": 3})", {R"("好\n")", R"("a\ud83e\udd89b")"},
               {R"("好")", R"("abcd")", "\"a\tb\""});
  check_values(R"({"pattern": "^[A-Z]{2}-\\d+$"})", {R"("AB-12")"}, {R"("AB-12x")", R"("xAB-1")"});
  check_values(R"({"pattern": "^a|b$|c"})", {R"("ax")", R"("xb")", R"("x\ncx")"}, {R"("xa")", R"("bx")"});
  check_values(R"({"pattern": "^.+$", "maxLength": 2})", {R"("ab")"}, {R"("")", R"("abc")", R"("\")"});
  check_values(R"({"format": "date"})", {R"("2024-02-29")", R"("2000-02-29")", R"("1999-12-31")"},
               {R"("2023-02-29")", R"("1900-02-29")", R"("2024-04-31")"});
  check_values(R"({"format": "uri", "minLength": 1, "maxLength": 2083})", {R"("https://a.example/b?c=d%20")"},
               {R"("a b")"});
}

TEST_CASE("a regular expression means the same in a pattern and in Lark, and is escaped as JSON needs") {
  const auto check_regex = [](const std::string& regex, const Texts& allowed, const Texts& refused) {
    check_values(OrderedJson{{"pattern", "^(?:" + regex + ")$"}}.dump(), allowed, refused);
    check_values(OrderedJson{{"format", "lark"}, {"description", "start: /" + regex + "/ // a /"}}.dump(), allowed,
                 refused);
  };
  for (const char* one_character : {"[^a-z]", "\\S", "\\W", ".", "[\\s\\S]"}) {
    check_regex(one_character, {R"("好")", R"("🦉")", R"("\"")", R"("\\")"},
                {"\"\xED\xA0\x80\"", "\"\xE0\x80\x80\"", "\"\xF4\x90\x80\x80\"", R"("\")", R"("好好")"});
  }
  check_regex(R"("a"\\\n[\t\f]\x22)", {R"("\"a\"\\\n\t\"")", R"("\"a\"\\\n\f\"")"}, {R"("\"a\"\\\n \"")"});
  check_regex(R"([\^a][\x01a]\x41b)", {R"("^\u0001Ab")", R"("aaAb")"}, {R"("baAb")", R"("a\u001aAb")"});
  check_regex(R"([\w-.]+[--\/]\ud83e\udd89\u{e9})", {R"("a-./🦉é")"}, {R"("a,/🦉é")", R"("a0🦉é")"});
  check_regex(R"(^(?P<day_1>\d{1,2})(|st)\s+?a{2,}b{0}{c}$)", {R"("1st\naa{c}")", R"("12 aaa{c}")"},
              {R"("123 aa{c}")", R"("1 a{c}")", R"("1 aab{c}")"});
  check_values(R"json({"pattern": "(^a$)|(^b)"})json", {R"("a")", R"("bx")"}, {R"("ax")", R"("xb")"});
  check_values(R"({"pattern": "^.$"})", {R"("\t")"}, {R"("\n")", R"("\r")"});
  check_values(R"({"format": "lark", "description": "start: \"/\" /./s /./ \"#\""})", {R"("/\n\r#")"}, {R"("/a\n#")"});

  for (const char* regex :
       {"a^b",   "a$b",    "(^a)+",    "a**",         "a++",    "*",    "(a",      "a)",      "[b-a]", "[]a]", "a{2,1}",
        "a{,2}", "\\p{L}", "[\\p{L}]", "[[:alpha:]]", "(a)\\1", "\\bx", "(?<!a)b", "\\ud83e", "\\x4",  "\\"}) {
    INFO(regex);
    CHECK_THROWS_WITH(grammar::schema_grammar(OrderedJson{{"pattern", regex}}.dump(), "schema"),
                      mentions("\"pattern\" at # cannot be enforced: it "));
  }
}

TEST_CASE("a pattern's text without quotes cannot run over its closing tag") {
  grammar::Rules rules;
  const grammar::Shape string{.kind = grammar::Kind::string, .pattern = "^<[^,]*$"};
  const std::string ebnf = rules.finish(grammar::raw_string_rule(rules, string, "</value>"), "tools");
  CHECK(grammar::can_begin(ebnf, "<\"a\"\n\\"));
  CHECK_FALSE(grammar::can_begin(ebnf, "<a</value>"));
  CHECK_FALSE(grammar::can_begin(ebnf, "<\x01"));
}

TEST_CASE("a string keeps to its Lark grammar, escaped in JSON and raw elsewhere") {
  const std::string lark = R"(start: "*** Begin" LF line+ mark{0,2}
line: ("+" | "\"") /(.*)/ LF
mark: /[\^é]/
%import common.LF)";
  const std::string json = OrderedJson{{"type", "string"}, {"format", "lark"}, {"description", lark}}.dump();
  check_values(json, {R"("*** Begin\n+a \"好\"\t\\\n")", R"("*** Begin\n\"\n+\n^é")"},
               {R"("*** Begin\n")", R"("*** Begin\n+a\nb\n")", R"("*** Begin\n+a"b\n")", "\"*** Begin\n+\n\"",
                R"("*** Begin\n+\n^^^")", R"("*** Begin\n+\nx")"});

  grammar::Rules rules;
  const std::string raw = rules.finish(grammar::lark_rule(rules, lark, grammar::Spelling::raw), "tools");
  CHECK(grammar::can_begin(raw, "*** Begin\n+a \"b\" \\\n^"));
  CHECK_FALSE(grammar::can_begin(raw, "*** Begin\\n"));
  CHECK_FALSE(grammar::can_begin(raw, "*** Begin\n+\x01"));
}

TEST_CASE("arrays and objects keep to their members") {
  check_values(R"({"items": {"type": "null"}, "minItems": 1, "maxItems": 2})", {"[null]", "[null, null]"},
               {"[]", "[null, null, null]", "[1]"});
  check_values(R"({"prefixItems": [{"const": 1}, {"const": 2}], "items": false, "minItems": 1})", {"[1]", "[1, 2]"},
               {"[]", "[1, 2, 3]", "[2]"});
  check_values(R"({"items": [{"const": 1}], "additionalItems": {"const": 2}})", {"[]", "[1, 2, 2]"}, {"[1, 1]"});
  check_values(R"({"properties": {"a": {"const": 1}, "b": {"const": 2}, "c": false}, "required": ["b", "d"]})",
               {R"({"b": 2, "d": [{}]})", R"({"a": 1, "b": 2, "d": 0})"},
               {R"({"b": 2})", R"({"b": 2, "c": 1, "d": 0})"});
  check_values(R"({"properties": {"ab": {"const": 1}}, "additionalProperties": {"const": 2}})",
               {R"({"ab": 1, "a": 2, "abc": 2})", "{}"}, {R"({"ab": 2})", R"({"a\u0062": 2})", R"({"x": 1})"});
  check_values(R"({"propertyNames": {"enum": ["x"]}, "minProperties": 1})", {R"({"x": 1})"}, {"{}", R"({"y": 1})"});
  check_values(R"({"patternProperties": {"^x": {"const": 1}}, "maxProperties": 1})", {R"({"xy": 1})"},
               {R"({"xy": 2})", R"({"xy": 1, "xz": 1})"});
}

TEST_CASE("keywords beside $ref, enum, allOf and anyOf count too") {
  check_values(R"({"$ref": "#/$defs/a%20b", "maximum": 3, "$defs": {"a b": {"type": "integer", "minimum": 2}}})",
               {"2", "3"}, {"1", "4"});
  check_values(R"({"type": "string", "enum": ["a", "bb", 1, null], "minLength": 2})", {R"("bb")"},
               {R"("a")", "1", "null"});
  check_values(
      R"({"allOf": [{"properties": {"a": {"type": "integer"}}}, {"properties": {"a": {"minimum": 1}}, "required": ["a"]}]})",
      {R"({"a": 1})"}, {R"({"a": 0})", "{}"});
  check_values(R"({"format": "date", "enum": ["2024-01-31", null]})", {R"("2024-01-31")", "null"}, {R"("2024-01-30")"});
  check_values(R"({"type": "integer", "anyOf": [{"maximum": 1}, {"type": "string"}]})", {"1"}, {"2", R"("a")"});
  check_values(
      R"({"properties": {"a": {"const": 1}, "b": {"const": 2}}, "type": "object", "oneOf": [{"required": ["a"]}, {"required": ["b"]}]})",
      {R"({"a": 1})", R"({"b": 2})"}, {R"({"a": 1, "b": 2})", "{}"});
  check_values(R"({"type": ["array", "null"], "items": {"$ref": "#"}})", {"[[null], []]"}, {"[1]"});
}

TEST_CASE("what cannot be enforced is refused by its keyword and place") {
  const std::vector<std::pair<std::string, std::string>> refusals{
      {R"({"properties": {"a": {"not": {"type": "null"}}}})", "\"not\" at #/properties/a"},
      {R"({"if": {"const": 1}, "then": false})", "\"then\""},
      {R"({"type": "array", "uniqueItems": true})", "\"uniqueItems\""},
      {R"({"type": "array", "contains": {"const": 1}})", "\"contains\""},
      {R"({"dependentRequired": {"a": ["b"]}})", "\"dependentRequired\""},
      {R"({"type": "number", "multipleOf": 0.01})", "\"multipleOf\""},
      {R"({"oneOf": [{"type": "integer"}, {"type": "number"}]})", "\"oneOf\""},
      {R"json({"pattern": "^(?=a)\\w+$"})json", "\"pattern\""},
      {R"({"pattern": "[a"})", "\"pattern\""},
      {R"({"pattern": "a+b+", "maxLength": 5})", "\"maxLength\""},
      {R"({"format": "colour"})", "\"format\""},
      {R"({"format": "date", "enum": ["2024-01-31", "soon"]})", "\"format\""},
      {R"({"format": "lark"})", "Lark grammar"},
      {R"({"format": "lark", "description": "start: missing"})", "missing"},
      {R"({"format": "lark", "description": "start: /a+/i"})", "ignores case"},
      {R"({"format": "lark", "description": "start: \"a\"", "maxLength": 5})", "a length"},
      {R"({"type": "object", "minProperties": 2})", "\"minProperties\""},
      {R"({"type": "text"})", "\"type\""},
      {R"({"minLength": "2"})", "\"minLength\""},
      {R"({"$ref": "other.json"})", "\"$ref\""},
      {R"({"$ref": "#/$defs/missing"})", "\"$ref\""},
      {R"({"$ref": "#"})", "\"$ref\""},
      {R"({"type": "integer", "minimum": 2, "maximum": 1})", "no value satisfies it"},
      {R"({"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]})", "no value satisfies it"},
      {"[]", "must be a schema"},
  };
  for (const auto& [schema, words] : refusals) {
    INFO(schema);
    CHECK_THROWS_WITH(grammar::schema_grammar(schema, "schema"), mentions(words));
  }
  OrderedJson explosive;
  for (int i = 0; i < 40; ++i) explosive["allOf"].push_back({{"anyOf", {true, true}}});
  CHECK_THROWS_WITH(grammar::schema_grammar(explosive.dump(), "schema"), mentions("too many combinations"));
}

TEST_CASE("a schema's structure alone allows any order, and leaves the values' limits to the model") {
  check_values(
      R"({"properties": {"a": {"type": "string", "maxLength": 1, "not": {"const": "x"}}, "b": {"enum": [1]}}, "required": ["a"]})",
      {R"({"b": 1, "a": "long"})", R"({"a": ""})"},
      {R"({"b": 1})", R"({"a": 1})", R"({"a": "", "a": ""})", R"({"a": "", "c": 1})"}, grammar::Rigour::structure);
}

TEST_CASE("a guide expects the forced text as the tokenizer spells it, and lets a reply end only when it is whole") {
  const text::Vocabulary vocabulary = byte_vocabulary({"<end>"}, {"na", "me", "name"});
  const Token end = 259;
  const grammar::Compiler compiler(vocabulary);
  const std::string ebnf =
      grammar::schema_grammar(R"({"properties": {"name": {"type": "string"}}, "required": ["name"]})", "schema");
  grammar::Guide guide(compiler, 261, {ebnf}, {end}, SIZE_MAX);
  const std::vector<Token> opening = encoded(vocabulary, R"({"name": ")");
  CHECK(std::ranges::equal(guide.expected(), opening));
  for (const Token token : opening) REQUIRE(guide.accept(token));

  std::vector<float> logits(261);
  logits['a'] = -std::numeric_limits<float>::infinity();
  guide.mask(logits);
  for (const Token token : {Token{'a'}, Token{'"'}, Token{258}}) CHECK(std::isfinite(logits[token]));
  for (const Token token : {Token{'\n'}, end, Token{260}}) {
    CHECK(std::isinf(logits[token]));
    CHECK_FALSE(guide.accept(token));
  }
  CHECK((guide.accept('"') && guide.accept('}') && guide.accept(end)));
}

TEST_CASE("a guide accepts whatever its mask allows, after an end token that it refused in a thought") {
  const grammar::Compiler compiler(byte_vocabulary({"<end>"}));
  const Token end = 256;
  grammar::Constraint constraint{R"(root ::= ([a-z] | "<" [a-z] ">")* "." [0-9])"};
  constraint.starts_in_thought = true;
  constraint.thought_close = constraint.closing = ".";
  const auto allowed_after = [&](const std::string& written) {
    constraint.written = written;
    grammar::Guide guide(compiler, 257, constraint, {end}, SIZE_MAX);
    REQUIRE_FALSE(guide.accept(end));
    std::vector<float> logits(257);
    guide.mask(logits);
    std::string allowed;
    for (Token token = 0; token <= end; ++token) {
      if (std::isfinite(logits[token])) allowed += static_cast<char>(token);
    }
    CHECK(guide.accept(Token{allowed.back()}));
    return allowed;
  };
  CHECK(allowed_after("a") == ".");
  CHECK(allowed_after("<a") == ">");
}

}  // namespace
}  // namespace waste::test
