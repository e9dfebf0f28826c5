// Each checkpoint in tests/data/families, from conversion to logits. tools/compare/make_test_models.py makes them.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "support/json.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/command.hpp"

namespace waste::test {
namespace {

std::vector<float> read_logits(const std::filesystem::path& file) {
  const std::string bytes = read_bytes(file);
  std::vector<float> logits(bytes.size() / sizeof(float));
  std::memcpy(logits.data(), bytes.data(), logits.size() * sizeof(float));
  return logits;
}

/// The largest ‖got − expected‖ / ‖expected‖ of any position.
double worst_position(const std::vector<float>& got, const std::vector<float>& expected, std::size_t positions) {
  REQUIRE(got.size() == expected.size());
  const std::size_t vocab = expected.size() / positions;
  double worst = 0;
  for (std::size_t start = 0; start < expected.size(); start += vocab) {
    double error = 0;
    double norm = 0;
    for (std::size_t i = start; i < start + vocab; ++i) {
      error += std::pow(got[i] - expected[i], 2);
      norm += std::pow(expected[i], 2);
    }
    if (!std::isfinite(error)) return HUGE_VAL;
    worst = std::max(worst, std::sqrt(error / norm));
  }
  return worst;
}

void check_family(const std::filesystem::path& checkpoint, const std::string& format) {
  CAPTURE(checkpoint, format);
  const TempDir work;
  std::vector<std::string> convert{"convert", checkpoint, work / "model", "--format", format, "--json"};
  if (format == "source") convert.insert(convert.end(), {"--trunk-bits", "16"});
  // Plain k-means finds the few vectors that these experts are made of.
  if (format == "nibble" || format == "vq3r") convert.insert(convert.end(), {"--encoder", "greedy"});
  const Outcome converted = waste_pipe(convert);
  INFO(converted.err);
  REQUIRE(converted.code == 0);
  const Json report = parse_json(converted.out, "convert");
  REQUIRE(report["trunk_error"] == 0);
  REQUIRE(report["expert_error"] <= (format == "nibble" ? 1e-5 : 0));

  std::string ids = read_bytes(checkpoint / "ids.txt");
  ids.erase(ids.find_last_not_of("\r\n") + 1);
  const std::size_t positions = 1 + std::ranges::count(ids, ',');
  const std::vector<float> expected = read_logits(checkpoint / "logits.f32");
  for (const auto& [isa, bound] : {std::pair("portable", 1e-4), std::pair("auto", 5e-3)}) {
    for (const std::string& batch : {std::string("1"), std::to_string(positions)}) {
      const std::string kernels = isa;
      CAPTURE(kernels, batch);
      const std::filesystem::path out = work / (kernels + batch);
      const Outcome ran = waste_pipe({"eval", work / "model", "--ids", ids, "--isa", kernels, "--batch", batch,
                                      "--threads", "1", "--logits-out", out});
      INFO(ran.err);
      REQUIRE(ran.code == 0);
      CHECK(worst_position(read_logits(out), expected, positions) <= bound);
    }
  }
}

TEST_CASE("every family gives the reference's logits at every position, in one batch and token by token") {
  std::size_t families = 0;
  for (const auto& entry : std::filesystem::directory_iterator(data_dir() / "families")) {
    ++families;
    check_family(entry.path(), "source");
  }
  CHECK(families >= 27);
}

TEST_CASE("so do experts that are encoded, where that loses nothing") {
  const std::filesystem::path all = data_dir() / "families";
  check_family(all / "kimi_k3", "mxfp4");
  for (const char* family : {"kimi_linear", "granitemoe", "olmoe", "qwen3_moe", "llama", "gpt_oss", "gemma4"}) {
    for (const char* format : {"nibble", "vq3r"}) check_family(all / family, format);
  }
}

TEST_CASE("each family's config gives the same logits as its publisher writes it and as transformers saves it") {
  std::size_t families = 0;
  for (const auto& entry : std::filesystem::directory_iterator(data_dir() / "families")) {
    if (!std::filesystem::exists(entry.path() / "published-config.json")) continue;
    ++families;
    const TempDir work;
    std::filesystem::copy(entry.path(), work / entry.path().filename());
    write_bytes(work / entry.path().filename() / "config.json", read_bytes(entry.path() / "published-config.json"));
    check_family(work / entry.path().filename(), "source");
  }
  CHECK(families >= 15);
}

TEST_CASE("a table of experts that names one too many is an error, and whole numbers are no weights") {
  const TempDir work;
  std::filesystem::copy(data_dir() / "families" / "deepseek_v4", work / "checkpoint");
  const std::string sound = read_bytes(work / "checkpoint" / "model.safetensors");
  std::uint64_t header_bytes = 0;
  std::memcpy(&header_bytes, sound.data(), sizeof header_bytes);
  Json header = Json::parse(sound.substr(8, header_bytes));
  std::string values = sound.substr(8 + header_bytes);
  const auto convert = [&](const char* name) {
    const std::string text = header.dump();
    const std::uint64_t length = text.size();
    write_bytes(work / "checkpoint" / "model.safetensors",
                std::string(reinterpret_cast<const char*>(&length), 8) + text + values);
    return waste_pipe({"convert", work / "checkpoint", work / name, "--format", "source", "--trunk-bits", "16"});
  };

  values[header["layers.1.ffn.gate.tid2eid"]["data_offsets"][0].get<std::size_t>()] = 4;
  REQUIRE(convert("table").code == 0);
  CHECK(waste_pipe({"eval", work / "table", "--ids", "1,2"}).code == 0);
  CHECK_THAT(waste_pipe({"eval", work / "table", "--ids", "1,0"}).err,
             mentions("tid2eid sends token 0 to expert 4, but there are 4"));

  Json& norm = header["norm.weight"];
  norm["dtype"] = "I64";
  norm["data_offsets"] = {values.size(), values.size() + 8 * norm["shape"][0].get<std::size_t>()};
  values.resize(norm["data_offsets"][1]);
  CHECK_THAT(convert("weights").err, mentions("norm.weight is I64"));
}

TEST_CASE("a multimodal checkpoint converts with a note, and compares equal with its container") {
  const std::filesystem::path checkpoint = data_dir() / "families" / GENERATE("qwen3_5_moe", "gemma4", "kimi_k25");
  const TempDir work;
  const Outcome converted = waste_pipe({"convert", checkpoint, work / "model", "--encoder", "greedy"});
  CHECK(converted.code == 0);
  CHECK_THAT(converted.err, mentions("will take only text"));
  CHECK(waste_pipe({"verify", work / "model", "--source", checkpoint}).code == 0);
}

}  // namespace
}  // namespace waste::test
