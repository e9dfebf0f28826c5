#include "tests/cli/fixtures.hpp"
#include "tests/helpers/edit_container.hpp"

namespace waste::test {
namespace {

TEST_CASE("penalties end a run of the token that a bias favours") {
  const Arguments run{"run",          shared_model(), "--ids",        "1",     "-n", "4",
                      "--logit-bias", "88=100",       "--logit-bias", "89=+60"};
  CHECK(output_of(run) == "88 88 88 88\n");
  CHECK(output_of(run + Arguments{"--frequency-penalty", "27"}).starts_with("88 88 89 "));
  CHECK(output_of(run + Arguments{"--presence-penalty", "70"}).starts_with("88 89 88 "));
  CHECK(output_of(run + Arguments{"--repeat-penalty", "4", "--repeat-last-n", "1"}) == "88 89 88 89\n");
  check_refused(run + Arguments{"--logit-bias", "272=1"}, 1, "the id 272");
  check_refused(run + Arguments{"--logit-bias", "88"}, 2, "ID=BIAS");
  check_refused(run + Arguments{"--draft", "8"}, 2, "auto, off");
}

TEST_CASE("the publisher's sampling applies where none is given, and --temp 0 is greedy") {
  const TinyModel model;
  const Arguments run{"run", model.path(), "--ids", "1", "-n", "16", "--ignore-end", "--seed", "1"};
  const std::string greedy = output_of(run);
  const std::string hot = output_of(run + Arguments{"--temp", "5", "--top-k", "40", "--repeat-penalty", "2"});
  REQUIRE(hot != greedy);
  write_bytes(model / "generation_config.json", R"({"temperature": 5, "top_k": 40, "repetition_penalty": 2})");
  reseal(model.path());
  CHECK(output_of(run) == hot);
  CHECK(output_of(run + Arguments{"--temp", "0"}) == greedy);
}

TEST_CASE("--schema holds a reply or a continuation to a file as editors save it") {
  const TempDir dir;
  const Arguments run{"run", shared_model(), "hi", "--schema", dir / "schema.json"};
  write_bytes(dir / "schema.json", "\xEF\xBB\xBF{\r\n\"const\": {\"ok\": true}\r\n}\r\n");
  CHECK(output_of(run) == "{\"ok\": true}\n");
  CHECK(output_of(run + Arguments{"--raw"}) == "hi{\"ok\": true}\n");
  write_bytes(dir / "schema.json", R"({"type": "array", "uniqueItems": true})");
  check_refused(run, 1, "\"uniqueItems\" at #");
  write_bytes(dir / "schema.json", "{type: array}");
  check_refused(run, 1, "schema.json");
}

}  // namespace
}  // namespace waste::test
