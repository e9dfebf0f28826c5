#include "tests/helpers/catch.hpp"
#include "tests/text/vocabularies.hpp"

namespace waste::test {
namespace {

struct TokenizerFile {
  std::string normalizer = "null";
  std::string pre_tokenizer = R"({"type": "ByteLevel", "add_prefix_space": false})";
  std::string added = "";
  std::string model = R"("type": "BPE")";
  std::string merges = R"("b c", "a b", "Ġ a", "1 2", "Ã ©")";

  std::string text() const {
    return fmt::format(R"({{"added_tokens": [{}], "normalizer": {}, "pre_tokenizer": {}, "model": {{{}, "merges": [{}],
        "vocab": {{"a": 0, "b": 1, "c": 2, "Ġ": 3, "ab": 4, "bc": 5, "Ġa": 6, "abc": 7, "1": 8, "2": 9, "12": 10,
                   "Ã": 11, "©": 12, "Ã©": 13, "e": 14}}}}}})",
                       added, normalizer, pre_tokenizer, model, merges);
  }
  text::Vocabulary load() const { return text::Vocabulary::from_tokenizer_json(text()); }
};

TEST_CASE("tokenizer.json merges by its list, in either notation") {
  CHECK(encoded(TokenizerFile{}.load(), "abc a") == std::vector<Token>{0, 5, 6});
  CHECK(encoded(TokenizerFile{.merges = R"(["a", "b"], ["ab", "c"])"}.load(), "abc") == std::vector<Token>{7});
  CHECK(decoded(TokenizerFile{}.load(), {6, 13}) == " aé");
}

TEST_CASE("a byte without a token is dropped, and its neighbours merge") {
  CHECK(encoded(TokenizerFile{}.load(), "azb") == std::vector<Token>{4});
}

TEST_CASE("NFC and the splitting of digits apply where the file asks") {
  CHECK(encoded(TokenizerFile{}.load(), "e\xCC\x81 12") == std::vector<Token>{14, 3, 10});
  const TokenizerFile file{.normalizer = R"({"type": "NFC"})",
                           .pre_tokenizer = R"({"type": "Sequence", "pretokenizers": [
                               {"type": "Digits", "individual_digits": true}, {"type": "ByteLevel"}]})"};
  CHECK(encoded(file.load(), "e\xCC\x81 12") == std::vector<Token>{13, 3, 8, 9});
}

TEST_CASE("added runs of spaces are text, and other added tokens are markup") {
  const auto vocabulary = TokenizerFile{.added = R"({"id": 20, "content": "  ", "normalized": true, "special": false},
      {"id": 21, "content": "cc", "normalized": false, "special": false},
      {"id": 22, "content": "aa", "normalized": true, "special": true})"}
                              .load();
  CHECK(encoded(vocabulary, "cc  aa") == std::vector<Token>{2, 2, 20, 0, 0});
  CHECK(encoded(vocabulary, "cc  aa", text::Mode::markup) == std::vector<Token>{21, 20, 22});
  CHECK(vocabulary.bytes(17).empty());
}

TEST_CASE("parts of tokenizer.json that are not implemented are refused by name") {
  CHECK_THROWS_WITH(TokenizerFile{.model = R"("type": "WordPiece")"}.load(), mentions("WordPiece"));
  CHECK_THROWS_WITH(TokenizerFile{.model = R"("byte_fallback": true)"}.load(), mentions("byte_fallback"));
  CHECK_THROWS_WITH(TokenizerFile{.normalizer = R"({"type": "NFKC"})"}.load(), mentions("NFKC"));
  CHECK_THROWS_WITH(TokenizerFile{.pre_tokenizer = R"({"type": "Metaspace"})"}.load(), mentions("Metaspace"));
  const TokenizerFile split{.pre_tokenizer =
                                R"({"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "a+"}})"};
  CHECK_THROWS_WITH(split.load(), mentions("a+"));
  CHECK_THROWS_WITH(TokenizerFile{.added = R"({"id": 20, "content": "x", "lstrip": true})"}.load(), mentions("lstrip"));
}

TEST_CASE("a damaged tokenizer.json is refused by name") {
  CHECK_THROWS_WITH(TokenizerFile{.merges = R"("a c")"}.load(), mentions("tokenizer.json: merge 0"));
  CHECK_THROWS_WITH(TokenizerFile{.merges = "[[]]"}.load(), mentions("model.merges"));
  CHECK_THROWS_WITH(TokenizerFile{.added = R"({"id": 4000000000, "content": "x"})"}.load(), mentions("added token"));
  const std::string whole = TokenizerFile{}.text();
  for (std::size_t length = 0; length < whole.size(); length += 7) {
    REQUIRE_THROWS_WITH(text::Vocabulary::from_tokenizer_json(whole.substr(0, length)), mentions("tokenizer.json"));
  }
}

}  // namespace
}  // namespace waste::test
