#include <algorithm>
#include <nlohmann/json.hpp>

#include "tests/checkpoint/fixtures/fake_checkpoint.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/command.hpp"

namespace waste::test {
namespace {

struct Folders {
  Folders() { small_k3().write(source); }

  Outcome convert(std::vector<std::string> flags) const {
    flags.insert(flags.begin(), {"convert", source, model});
    return waste_pipe(flags);
  }

  TempDir root;
  std::string source = (root / "k3").string();
  std::string model = (root / "k3.waste").string();
};

TEST_CASE("convert makes a container that runs, and verify measures the same error") {
  const Folders folders;
  const Json foretold = parse_json(folders.convert({"--dry-run", "--json"}).out, "dry run");
  const Outcome converted = folders.convert({"--json"});
  REQUIRE(converted.code == 0);
  const Json report = parse_json(converted.out, "convert");
  CHECK(report["format"] == "nibble-3");
  CHECK(report["container_bytes"] == foretold["container_bytes"]);
  CHECK(report["weights_per_s"] > 0);
  CHECK(waste_pipe({"eval", folders.model, "--ids", "1,2,3"}).code == 0);

  const Json verdict =
      parse_json(waste_pipe({"verify", folders.model, "--source", folders.source, "--json"}).out, "verify");
  CHECK(verdict["ok"] == true);
  CHECK(verdict["records"] == 8);
  CHECK(verdict["expert_error"].get<double>() == Approx(report["expert_error"].get<double>()).epsilon(1e-3));
}

TEST_CASE("verify names each damaged part and fails") {
  const Folders folders;
  REQUIRE(folders.convert({"--format", "mxfp4"}).code == 0);
  for (const std::string file : {"/experts-L1.bin", "/experts-L2.bin", "/trunk.bin"}) {
    std::string bytes = read_bytes(folders.model + file);
    bytes[100] ^= 1;
    write_bytes(folders.model + file, bytes);
  }
  const Outcome outcome = waste_pipe({"verify", folders.model});
  CHECK(outcome.code == 1);
  CHECK_THAT(outcome.err, mentions("experts-L1.bin") && mentions("experts-L2.bin") && mentions("trunk.bin") &&
                              mentions("3 of its parts"));
}

TEST_CASE("convert gives one line and the right code for wrong flags and a missing source") {
  Folders folders;
  CHECK(folders.convert({"--bits", "9"}).code == 2);
  CHECK(folders.convert({"--trunk-bits", "5"}).code == 2);
  CHECK(folders.convert({"--format", "mxfp4", "--encoder", "greedy"}).code == 2);
  folders.source += "-absent";
  const Outcome outcome = folders.convert({});
  CHECK(outcome.code == 1);
  CHECK(std::ranges::count(outcome.err, '\n') == 1);
  CHECK_THAT(outcome.err, mentions("k3-absent"));
}

}  // namespace
}  // namespace waste::test
