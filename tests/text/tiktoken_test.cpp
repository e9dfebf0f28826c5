#include <nlohmann/json.hpp>
#include <random>
#include <sstream>

#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"
#include "tests/text/vocabularies.hpp"

namespace waste::test {
namespace {

using text::Mode;
using text::Vocabulary;
using Ids = std::vector<Token>;

TEST_CASE("the pair with the lowest rank merges first, and the leftmost on a tie") {
  const auto vocabulary = byte_vocabulary({}, {"bc", "ab", "aa", "bcd"});
  CHECK(encoded(vocabulary, "abc") == Ids{'a', 256});
  CHECK(encoded(vocabulary, "abcd") == Ids{'a', 259});
  CHECK(encoded(vocabulary, "aaa") == Ids{258, 'a'});
}

TEST_CASE("a piece that is a token is taken whole, and merges never cross pieces") {
  const auto vocabulary = byte_vocabulary({}, {"xyz", "a ", "34"});
  CHECK(encoded(vocabulary, "xyz") == Ids{256});
  CHECK(encoded(vocabulary, "a b") == Ids{'a', ' ', 'b'});
  CHECK(encoded(vocabulary, "1234") == Ids{'1', '2', '3', '4'});
}

TEST_CASE("control tokens are found in markup only, the longest first") {
  const auto vocabulary = byte_vocabulary({"<a>", "<a>b"});
  CHECK(encoded(vocabulary, "\"<a><a>b", Mode::markup) == Ids{'"', 256, 257});
  CHECK(encoded(vocabulary, "<a>") == Ids{'<', 'a', '>'});
  CHECK(encoded(vocabulary, "<|reserved_token_511|>", Mode::markup) == Ids{511});
  CHECK(vocabulary.bytes(300) == "<|reserved_token_300|>");
  CHECK(vocabulary.bytes(512).empty());
  CHECK(vocabulary.bytes(-1).empty());
}

TEST_CASE("any bytes survive encoding and decoding") {
  const auto vocabulary = byte_vocabulary({"<a>"}, {"\xE5\xA5", "\xE5\xA5\xBD", "  "});
  const std::vector<std::string> bits{"\xE5", "\xA5", "\xBD", "好", " ", "\n", "A", "'s", "<a>", "\xFF", {'\0'}};
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::string text;
    for (int count = 0; count < 12; ++count) text += bits[random() % bits.size()];
    REQUIRE(decoded(vocabulary, encoded(vocabulary, text, Mode::markup)) == text);
  }
}

TEST_CASE("long text is cut after 25,000 characters of a run, and every 400,000") {
  const auto vocabulary = byte_vocabulary({}, {"ab"});
  const Ids run = encoded(vocabulary, std::string(24'999, 'x') + "ab");
  CHECK(run.back() == 'b');
  std::string words;
  while (words.size() < 399'999) words += words.size() % 1000 == 0 ? ' ' : 'x';
  CHECK(encoded(vocabulary, words + "ab").back() == 'b');
  CHECK(encoded(vocabulary, words + "xab").back() == 256);
}

TEST_CASE("a damaged tiktoken vocabulary is refused by name") {
  const std::string ranks = tiktoken_ranks();
  CHECK_THROWS_WITH(Vocabulary::from_tiktoken("version https://git-lfs", ""), mentions("tokenizer.model is not"));
  CHECK_THROWS_WITH(Vocabulary::from_tiktoken(ranks + "YWI= 7\n", ""), mentions("line 257"));
  CHECK_THROWS_WITH(Vocabulary::from_tiktoken(ranks + "YWI= 300\n", ""), mentions("257 of 301 ranks"));
  CHECK_THROWS_WITH(Vocabulary::from_tiktoken("", ""), mentions("no token for the byte"));
  CHECK_THROWS_WITH(Vocabulary::from_tiktoken(ranks, "[{"), mentions("specials.json is not valid JSON"));
  CHECK_THROWS_WITH(Vocabulary::from_tiktoken(ranks, "[7]"), mentions("without an id"));
  CHECK_THROWS_WITH(Vocabulary::from_tiktoken(ranks, specials_json({"x"}, 5)), mentions("ordinary token"));
  CHECK_THROWS_WITH(Vocabulary::from_tiktoken(ranks, specials_json({"x"}, 9000)), mentions("incomplete"));
}

TEST_CASE("a container's vocabulary is found under either name") {
  const TempDir container;
  CHECK_FALSE(text::has_vocabulary(container.path()));
  CHECK_THROWS_WITH(Vocabulary::load(container.path()), mentions("token ids only"));
  write_bytes(container / "tiktoken.model", tiktoken_ranks());
  write_bytes(container / "specials.json", "\xEF\xBB\xBF" + specials_json({"[BOS]"}) + "\r\n");
  CHECK(text::has_vocabulary(container.path()));
  CHECK(Vocabulary::load(container.path()).control_token("[BOS]") == 256);
}

/// A row of the README's table: | `好` × 400 | 9715 × 200, then 16 | … |
std::pair<std::string, Ids> parse_long_vector(std::string row) {
  std::erase_if(row, [](char c) { return c == ',' || c == '`'; });
  std::istringstream words(row);
  std::string unit;
  std::string word;
  std::size_t count = 0;
  words >> word >> unit >> word >> count >> word;
  std::pair<std::string, Ids> vector;
  while (count-- > 0) vector.first += unit == "space" ? " " : unit;
  while (words >> word && word != "|") {
    if (word == "×" && words >> count) {
      vector.second.resize(vector.second.size() + count - 1, Token{vector.second.back()});
    } else if (word != "then") {
      vector.second.push_back(std::stoi(word));
    }
  }
  return vector;
}

TEST_CASE("Kimi's vocabulary gives tiktoken's ids", "[conformance]") {
  const auto vocabulary = Vocabulary::load(conformance_dir() / "tokenizer");
  std::istringstream readme(read_bytes(conformance_dir() / "tokenizer/README.md"));
  int vectors = 0;
  for (std::string line; std::getline(readme, line);) {
    INFO(line);
    if (line.starts_with("{\"mode\"")) {
      const auto vector = nlohmann::json::parse(line);
      const auto mode = vector["mode"] == "markup" ? Mode::markup : Mode::plain;
      CHECK(encoded(vocabulary, vector["text"].get<std::string>(), mode) == vector["ids"].get<Ids>());
      ++vectors;
    } else if (line.starts_with("|") && line.find("×") != std::string::npos) {
      const auto [text, ids] = parse_long_vector(line);
      REQUIRE_FALSE(ids.empty());
      CHECK(encoded(vocabulary, text) == ids);
      ++vectors;
    }
  }
  CHECK(vectors >= 22);
}

}  // namespace
}  // namespace waste::test
