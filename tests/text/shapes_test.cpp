// Tiny tokenizers in the families' shapes, with the ids of the tokenizers library, as recorded by
// tools/compare/tokenizer_ids.py --record.

#include <nlohmann/json.hpp>
#include <sstream>

#include "support/json.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"
#include "tests/text/vocabularies.hpp"

namespace waste::test {
namespace {

struct Shape {
  explicit Shape(const std::string& name) {
    std::istringstream lines(read_bytes(data_dir() / "tokenizers" / (name + ".jsonl")));
    std::getline(lines, file);
    for (std::string line; std::getline(lines, line);) cases.push_back(Json::parse(line));
    REQUIRE_FALSE(cases.empty());
  }
  text::Vocabulary load() const { return text::Vocabulary::from_tokenizer_json(file); }

  std::string file;
  std::vector<Json> cases;
};

auto all_shapes() {
  return Catch::Generators::values<std::string>({"qwen3", "qwen3.5", "llama3", "deepseek", "gpt-oss", "minimax", "ling",
                                                 "gemma", "mixtral", "mixtral-legacy", "flags", "normalized",
                                                 "metaspace", "removed", "previous", "next", "contiguous"});
}

TEST_CASE("every shape of tokenizer.json gives the ids and the text of the tokenizers library") {
  const auto name = GENERATE(all_shapes());
  const Shape shape(name);
  const auto vocabulary = shape.load();
  const auto start = vocabulary.start_tokens();
  for (const Json& expected : shape.cases) {
    const auto given = expected["text"].get<std::string>();
    CAPTURE(name, given);
    const auto ids = encoded(vocabulary, given, text::Mode::markup);
    CHECK(ids == expected["markup"].get<std::vector<Token>>());
    CHECK(std::vector(start.begin(), start.end()) == expected["start"].get<std::vector<Token>>());
    if (expected.contains("decoded")) CHECK(decoded_whole(vocabulary, ids) == expected["decoded"].get<std::string>());

    std::vector<text::Segment> bytes;
    for (const char& byte : given) bytes.push_back({{&byte, 1}, text::Mode::markup});
    std::vector<Token> joined;
    vocabulary.encode(bytes, joined);
    CHECK(joined == ids);
  }
}

TEST_CASE("in every shape, a control token needs all its bytes to be markup") {
  const auto name = GENERATE(all_shapes());
  const auto vocabulary = Shape(name).load();
  const std::string marker = name == "deepseek" ? "<｜User｜>" : "<s>";
  const Token control = vocabulary.control_token(marker).value();
  const std::string spaced = " " + marker;
  const std::string_view open = std::string_view(spaced).substr(0, spaced.size() - 1);
  const auto controls = [&](const std::vector<text::Segment>& segments) {
    std::vector<Token> tokens;
    vocabulary.encode(segments, tokens);
    return std::ranges::count(tokens, control);
  };
  CAPTURE(name);
  CHECK(std::ranges::count(encoded(vocabulary, marker + spaced), control) == 0);
  CHECK(controls({{spaced}, {spaced, text::Mode::markup}, {spaced}}) == 1);
  CHECK(controls({{open, text::Mode::markup}, {">"}}) == 0);
  CHECK(controls({{open}, {">", text::Mode::markup}}) == 0);
}

TEST_CASE("with bytes to fall back on, bytes that are not UTF-8 survive") {
  const auto vocabulary = Shape("gemma").load();
  const std::string bytes = "a \xFF\xE5\xA5 <0x41>\xC3";
  CHECK(decoded(vocabulary, encoded(vocabulary, bytes)) == bytes);
}

TEST_CASE("SentencePiece's own file beside tokenizer.json is passed over") {
  const TempDir directory;
  write_bytes(directory / "tokenizer.json", Shape("mixtral").file);
  write_bytes(directory / "tokenizer.model", "\n\x0e\n\x05<unk>\x15");
  CHECK(text::Vocabulary::load(directory.path()).start_tokens().size() == 1);
}

}  // namespace
}  // namespace waste::test
