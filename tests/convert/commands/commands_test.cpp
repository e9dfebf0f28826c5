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
  for (const Json& chosen : {foretold, report}) {
    CHECK(chosen["format"] == "nibble-8");
    CHECK(chosen["bits"] == 8);
    CHECK(chosen["trunk_bits"] == 8);
  }
  CHECK_THAT(converted.err, mentions("8-bit experts and an 8-bit trunk"));
  CHECK(report["container_bytes"] == foretold["container_bytes"]);
  CHECK(report["weights_per_s"] > 0);
  CHECK(waste_pipe({"eval", folders.model, "--ids", "1,2,3"}).code == 0);

  const Json verdict =
      parse_json(waste_pipe({"verify", folders.model, "--source", folders.source, "--json"}).out, "verify");
  CHECK(verdict["ok"] == true);
  CHECK(verdict["records"] == 8);
  CHECK(verdict["expert_error"].get<double>() == Approx(report["expert_error"].get<double>()).epsilon(1e-3));
}

TEST_CASE("--format source and --trunk-bits 16 lose nothing, and synth takes them too") {
  const Folders folders;
  CHECK(folders.convert({"--format", "source", "--bits", "4"}).code == 2);
  CHECK(folders.convert({"--format", "source", "--encoder", "greedy"}).code == 2);
  REQUIRE(folders.convert({"--format", "source", "--trunk-bits", "16"}).code == 0);
  CHECK(waste_pipe({"verify", folders.model, "--source", folders.source}).code == 0);
  CHECK_THAT(waste_pipe({"plan", folders.model}).out, mentions("mxfp4 experts, BF16"));

  const std::string noise = folders.root / "noise";
  REQUIRE(waste_pipe({"synth", folders.source, noise, "--format", "source", "--trunk-bits", "16"}).code == 0);
  CHECK_THAT(waste_pipe({"plan", noise}).out, mentions("bf16 experts, BF16"));
}

TEST_CASE("plan assumes the widths that convert chooses, which narrow as the model grows") {
  const Folders folders;
  const auto [experts, widths] = GENERATE(table<int, std::string>(
      {{4, "nibble-8 experts, Q8G"}, {32, "nibble-5 experts, Q8G"}, {1280, "nibble-3 experts, Q4G"}}));
  // With 32 experts, this has about the size of Granite 1B.
  const Json config = {{"model_type", "granitemoe"}, {"vocab_size", 1000},           {"hidden_size", 1024},
                       {"num_hidden_layers", 24},    {"num_attention_heads", 16},    {"num_key_value_heads", 8},
                       {"intermediate_size", 512},   {"num_local_experts", experts}, {"num_experts_per_tok", 2},
                       {"tie_word_embeddings", true}};
  const std::filesystem::path cached = folders.root / "models--acme--moe";
  std::filesystem::create_directories(cached / "snapshots" / "abc");
  write_bytes(cached / "snapshots" / "abc" / "config.json", config.dump());
  CHECK_THAT(waste_pipe({"plan", cached, "--no-estimate"}).out, mentions(widths));
}

TEST_CASE("vq3r has three bits at any size, and a width that is given leaves the other to its default") {
  const Folders folders;
  const auto widths = [&](std::vector<std::string> flags) {
    flags.insert(flags.end(), {"--dry-run", "--json", "--encoder", "greedy"});
    const Json forecast = parse_json(folders.convert(flags).out, "dry run");
    return std::pair<int, int>(forecast["bits"], forecast["trunk_bits"]);
  };
  CHECK(widths({"--format", "vq3r"}) == std::pair(3, 8));
  CHECK(widths({"--bits", "2"}) == std::pair(2, 8));
  CHECK(widths({"--trunk-bits", "4"}) == std::pair(8, 4));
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
