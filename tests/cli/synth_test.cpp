#include "tests/helpers/command.hpp"

#include "container/container.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/tiny_models.hpp"

namespace waste::test {

TEST_CASE("the synth command follows its flags, and refuses those that do not fit") {
  const TempDir directory;
  write_bytes(directory / "config.json", "\xEF\xBB\xBF" + std::string(tiny_olmoe));
  const std::string out = directory / "a modèl";
  CHECK(waste_pipe({"synth", directory.path(), out, "--format", "mxfp4", "--bits", "3"}).code == 2);

  const Outcome made = waste_pipe({"synth", directory.path(), out, "--bits", "5", "--trunk-bits", "8", "--seed", "7"});
  REQUIRE(made.code == 0);
  CHECK_THAT(made.out, mentions("nibble-5"));
  const TinyModel same(tiny_olmoe, {.format = kernels::ExpertFormat::nibble(5), .trunk_bits = 8, .seed = 7});
  CHECK(container::Container(out).fingerprint() == container::Container(same.path()).fingerprint());

  const Outcome again = waste_pipe({"synth", directory / "config.json", out});
  CHECK(again.code == 1);
  CHECK_THAT(again.err, mentions("already exists"));
}

}  // namespace waste::test
