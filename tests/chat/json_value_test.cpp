#include "chat/json_source.hpp"
#include "tests/chat/formats.hpp"
#include "tests/helpers/catch.hpp"

namespace waste::test {
namespace {

using chat::JsonValue;

TEST_CASE("JSON is written as Python writes it") {
  CHECK(json("[1.0, 1e2, 0.0001, 0.00001, 1e15, 1e16, -0.0, 123456789012345678901234567890]").dump() ==
        "[1.0,100.0,0.0001,1e-05,1000000000000000.0,1e+16,-0.0,123456789012345678901234567890]");
  CHECK(json(R"("\u001f\t\"\\\/é\u007f")").dump() == "\"\\u001f\\t\\\"\\\\/é\x7F\"");
  const JsonValue nested = json(R"({"é": [], "b": {"z": null, "a": true}})");
  CHECK(nested.dump(JsonValue::Style::sorted) == R"({"b":{"a":true,"z":null},"é":[]})");
  CHECK(nested.dump(JsonValue::Style::spaced) == R"({"é": [], "b": {"z": null, "a": true}})");
  CHECK(json(R"({"a": [1, {}]})").dump(JsonValue::Style::indented) ==
        "{\n    \"a\": [\n        1,\n        {}\n    ]\n}");
}

TEST_CASE("a lone surrogate becomes a replacement character") {
  CHECK(json(R"("\ud83e\udd89 \ud83e \udd89 \\ud83e")").text() == "🦉 \uFFFD \uFFFD \\ud83e");
}

TEST_CASE("JSON that is too deep or has too many values is refused") {
  CHECK_THROWS_WITH(json(std::string(100'000, '[')), mentions("nests deeper"));
  std::string many = "[";
  for (std::size_t count = 0; count < JsonValue::max_values; ++count) many += "0,";
  CHECK_THROWS_WITH(json(many + "0]"), mentions("more than"));
}

TEST_CASE("an object is split into members that keep their source text") {
  const auto members =
      chat::split_json(" {\"a:\": 1e2, \"a:\" : [1,{\"b\":\"]\"}] ,\"s\":\"x\n\\\"\"} junk", JsonValue::Kind::object);
  REQUIRE(members);
  REQUIRE(members->size() == 3);
  CHECK((*members)[0].source == "1e2");
  CHECK((*members)[1].source == R"([1,{"b":"]"}])");
  CHECK((*members)[2].value.text() == "x\n\"");
  for (const char* broken : {"", " ", "[1]", "{\"a\": b}", "{\"a\": 1"}) {
    CHECK_FALSE(chat::split_json(broken, JsonValue::Kind::object));
  }
}

}  // namespace
}  // namespace waste::test
