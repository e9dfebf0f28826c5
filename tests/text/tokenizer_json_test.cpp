#include <nlohmann/json.hpp>

#include "support/json.hpp"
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

TEST_CASE("text never becomes a control token, by a merge or as a whole piece") {
  const auto vocabulary =
      TokenizerFile{.added = R"({"id": 5, "content": "bc", "special": true})", .model = R"("ignore_merges": true)"}
          .load();
  CHECK(encoded(vocabulary, "bc") == std::vector<Token>{1, 2});
  CHECK(encoded(vocabulary, "bc", text::Mode::markup) == std::vector<Token>{5});
}

TEST_CASE("a word of any length is merged as one, even where its end decides its start") {
  // The later of two neighbours has the better rank, so a word of rising letters pairs up from its end.
  constexpr int letters = 3000;
  const auto letter = [](int number) {
    const int code = 0x4E00 + number;
    return std::string{char(0xE0 | code >> 12), char(0x80 | (code >> 6 & 0x3F)), char(0x80 | (code & 0x3F))};
  };
  Json vocab;
  Json merges;
  std::string word;
  for (int byte = 0; byte < 256; ++byte) vocab[fmt::format("<0x{:02X}>", byte)] = 2 * letters + byte;
  for (int number = 0; number < letters; ++number) {
    word += letter(number);
    vocab[letter(number)] = number;
    vocab[letter(number) + letter(number + 1)] = letters + number;
    if (number > 0) merges.push_back(Json::array({letter(letters - number - 1), letter(letters - number)}));
  }
  const Json file{{"decoder", {{"type", "ByteFallback"}}},
                  {"model", {{"byte_fallback", true}, {"vocab", vocab}, {"merges", merges}}}};
  const auto vocabulary = text::Vocabulary::from_tokenizer_json(file.dump());
  const int length = letters - GENERATE(0, 1);
  std::vector<Token> expected(length % 2, 0);
  for (int number = length % 2; number < length; number += 2) expected.push_back(letters + number);
  CHECK(encoded(vocabulary, word.substr(0, 3 * length)) == expected);

  const auto bytes = TokenizerFile{}.load();
  std::string endless = "c";
  for (int count = 0; count < 70'000; ++count) endless += "ab";
  expected.assign(70'001, 4);
  expected[0] = 2;
  CHECK(encoded(bytes, endless) == expected);
}

TEST_CASE("parts of tokenizer.json that are not implemented are refused by name") {
  CHECK_THROWS_WITH(TokenizerFile{.model = R"("type": "WordPiece")"}.load(), mentions("WordPiece"));
  CHECK_THROWS_WITH(text::Vocabulary::from_tokenizer_json(R"({"model": {"vocab": [["a", -1.5]]}})"),
                    mentions("Unigram"));
  CHECK_THROWS_WITH(TokenizerFile{.model = R"("dropout": 0.1)"}.load(), mentions("dropout"));
  CHECK_THROWS_WITH(TokenizerFile{.model = R"("unk_token": "a")"}.load(), mentions("unk_token"));
  CHECK_THROWS_WITH(TokenizerFile{.normalizer = R"({"type": "NFKC"})"}.load(), mentions("NFKC"));
  CHECK_THROWS_WITH(TokenizerFile{.pre_tokenizer = R"({"type": "Whitespace"})"}.load(), mentions("Whitespace"));
  CHECK_THROWS_WITH(TokenizerFile{.pre_tokenizer = "null"}.load(), mentions("ByteFallback"));
  CHECK_THROWS_WITH(TokenizerFile{.added = R"({"id": 20, "content": "x", "single_word": true})"}.load(),
                    mentions("single_word"));
}

TokenizerFile split_by(const std::string& pattern) {
  return {.pre_tokenizer = fmt::format(R"({{"type": "Sequence", "pretokenizers": [{{"type": "Split",
      "behavior": "Isolated", "pattern": {{"Regex": {}}}}}, {{"type": "ByteLevel"}}]}})",
                                       Json(pattern).dump())};
}

TEST_CASE("a pattern that PCRE2 would read otherwise, or that could run away, is refused by name") {
  const auto [pattern, name] = GENERATE(table<std::string, std::string>({
      {"(a+)+b", "a repeated group"},
      {"\\p{N}{1,3}+", "a quantifier after a quantifier"},
      {"a{,2}", "a brace"},
      {"a$", "an anchor"},
      {"\\w+", "the escape \\w"},
      {"[a[b]]", "a class inside a class"},
      {"(?i:ss)", "ignoring case"},
      {"(?<=a)b", "a kind of group"},
      {"\\p{Greek}", "a property"},
      {"a*", "a match of no characters"},
      {"(a", "PCRE2 refuses"},
  }));
  CHECK_THROWS_WITH(split_by(pattern).load(), mentions(name) && mentions("in the Split pattern"));
  CHECK_THROWS_WITH(encoded(split_by("a+a+a+a+[bc]").load(), std::string(3000, 'a')), mentions("cannot be tokenized"));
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
