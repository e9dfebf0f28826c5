#include "engine/load/end_tokens.hpp"

#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"
#include "tests/text/vocabularies.hpp"

namespace waste::engine {
namespace {

TEST_CASE("a container of WASTE's ends at the [EOS] of its specials.json as well as at its config's token") {
  const test::TempDir copy;
  std::filesystem::copy(test::data_dir() / "v0-vq3r.waste", copy.path());
  test::write_bytes(copy / "tokenizer.model", test::tiktoken_ranks());
  test::write_bytes(copy / "specials.json", test::specials_json({"[BOS]", "[EOS]", "<|end_of_msg|>", "<|other|>"}));
  const container::Container container(copy.path());
  const auto vocabulary = text::Vocabulary::load(copy.path());
  CHECK(find_end_tokens(container, std::vector<std::size_t>{259}, 512, &vocabulary) == std::vector<Token>{257, 259});
  CHECK(find_end_tokens(container, {}, 512, &vocabulary) == std::vector<Token>{257, 258});
  CHECK(find_end_tokens(container, {}, 257, &vocabulary).empty());
}

}  // namespace
}  // namespace waste::engine
