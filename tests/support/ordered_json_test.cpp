#include "support/ordered_json.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "support/base64.hpp"
#include "support/json_items.hpp"
#include "tests/helpers/catch.hpp"

namespace waste::test {
namespace {

std::string rewritten(const std::string& text, JsonStyle style = JsonStyle::compact) {
  return write_json(parse_ordered_json(text, "the test's JSON"), style);
}

TEST_CASE("JSON is written as Python writes it") {
  CHECK(rewritten("[1.0, 1e2, 0.0001, 0.00001, 1e15, 1e16, -0.0, 123456789012345678901234567890]") ==
        "[1.0,100.0,0.0001,1e-05,1000000000000000.0,1e+16,-0.0,123456789012345678901234567890]");
  CHECK(rewritten(R"("\u001f\t\"\\\/é\u007f")") == "\"\\u001f\\t\\\"\\\\/é\x7F\"");
  const std::string nested = R"({"é": [], "b": {"z": null, "a": true}})";
  CHECK(rewritten(nested, JsonStyle::sorted) == R"({"b":{"a":true,"z":null},"é":[]})");
  CHECK(rewritten(nested, JsonStyle::spaced) == nested);
  CHECK(rewritten(R"({"a": [1, {}]})", JsonStyle::indented) == "{\n    \"a\": [\n        1,\n        {}\n    ]\n}");
  CHECK(rewritten(R"({"b": 1, "a": 2, "b": 3})") == R"({"b":3,"a":2})");
}

TEST_CASE("a lone surrogate becomes a replacement character") {
  CHECK(rewritten(R"("\ud83e\udd89 \ud83e \udd89 \\ud83e")") == "\"🦉 \uFFFD \uFFFD \\\\ud83e\"");
}

TEST_CASE("JSON that is too deep or has too many values is refused") {
  CHECK_THROWS_WITH(rewritten(std::string(100'000, '[')), mentions("nests deeper"));
  std::string members;
  for (std::size_t count = max_json_values - 1; count > 0; --count) members += fmt::format(",\"{}\":0", count);
  const std::string most = "{" + members.substr(1) + "}";
  CHECK((rewritten(most) == most));
  CHECK_THROWS_WITH(rewritten("{\"more\":0" + members + "}"), mentions("more than"));
}

TEST_CASE("an object is split into members that keep their source text") {
  const auto members = object_items(" {\"a:\": 1e2, \"a:\" : [1,{\"b\":\"]\"}] ,\"s\n\":\"x\n\\\"\",\"n\":-1} junk");
  REQUIRE(members);
  REQUIRE(members->size() == 4);
  CHECK((*members)[0].source == "1e2");
  CHECK((*members)[1].source == R"([1,{"b":"]"}])");
  CHECK((*members)[1].type == "array");
  CHECK((*members)[2].key == "s\n");
  CHECK((*members)[2].text() == "x\n\"");
  CHECK((*members)[3].source == "-1");
  CHECK(array_items("[[], true]").value().at(1).source == "true");
  for (const char* broken : {"", " ", "[1]", "{\"a\": b}", "{\"a\": 1", "{\"a\": \x01 1}"})
    CHECK_FALSE(object_items(broken));
}

TEST_CASE("base64 is read with or without padding and line breaks") {
  CHECK(decode_base64("YW\r\nI=\n") == "ab");
  CHECK(decode_base64("-_8") == "\xFB\xFF");
  CHECK(encode_base64("ab\xFB\xFF") == "YWL7/w==");
  CHECK_FALSE(decode_base64("Y"));
  CHECK_FALSE(decode_base64("YW*="));
}

}  // namespace
}  // namespace waste::test
