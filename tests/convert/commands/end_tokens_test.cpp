#include <iterator>
#include <nlohmann/json.hpp>
#include <sstream>

#include "support/json.hpp"
#include "tests/checkpoint/fixtures/fake_checkpoint.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/command.hpp"

namespace waste::test {
namespace {

/// The greedy continuation of three ids, of at most four tokens.
std::vector<int> continuation(const FakeCheckpoint& fake) {
  const TempDir root;
  fake.write(root / "source");
  REQUIRE(waste_pipe({"convert", root / "source", root / "model", "--bits", "2", "--encoder", "greedy"}).code == 0);
  const Outcome outcome = waste_pipe({"run", root / "model", "--ids", "1,2,0", "-n", "4"});
  REQUIRE(outcome.code == 0);
  std::istringstream ids(outcome.out);
  return {std::istream_iterator<int>(ids), std::istream_iterator<int>()};
}

TEST_CASE("an end token ends a reply whichever file names it") {
  FakeCheckpoint fake = small_granite();
  const std::vector<int> unended = continuation(fake);
  REQUIRE(unended.size() == 4);
  const int first = unended[0];
  Json tokenizer = parse_json(fake.files["tokenizer.json"], "tokenizer");
  tokenizer["added_tokens"] = {{{"id", first}, {"content", "<stop>"}, {"special", true}}};
  fake.files["tokenizer.json"] = tokenizer.dump();
  SECTION("generation_config.json") {
    fake.files["generation_config.json"] = Json{{"eos_token_id", {49, first}}}.dump();
  }
  SECTION("tokenizer_config.json") { fake.files["tokenizer_config.json"] = R"({"eos_token": "<stop>"})"; }
  SECTION("special_tokens_map.json") {
    fake.files["special_tokens_map.json"] = R"({"eos_token": {"content": "<stop>"}})";
  }
  CHECK(continuation(fake) == std::vector{first});
}

}  // namespace
}  // namespace waste::test
