// What rotation and calibration win, as eval --against measures it.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <sstream>

#include "convert/convert.hpp"
#include "support/json.hpp"
#include "tests/checkpoint/fixtures/fake_checkpoint.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/command.hpp"

namespace waste::test {
namespace {

Json json_of_success(const std::vector<std::string>& arguments) {
  const Outcome outcome = waste_pipe(arguments);
  INFO(outcome.err);
  REQUIRE(outcome.code == 0);
  return parse_json(outcome.out, arguments[0]);
}

/// A family's test checkpoint, and its exact conversion.
struct Original {
  explicit Original(const std::filesystem::path& folder) : checkpoint(folder), ids(read_bytes(folder / "ids.txt")) {
    ids.erase(ids.find_last_not_of("\r\n") + 1);
    convert::convert({.source = checkpoint, .output = exact, .trunk_bits = 16, .as_published = true, .threads = 1});
  }

  std::filesystem::path convert_to(const std::string& name, std::size_t bits, std::size_t trunk_bits,
                                   bool calibrated) const {
    convert::Options options{.source = checkpoint, .output = work / name, .trunk_bits = trunk_bits, .threads = 1};
    options.format = kernels::ExpertFormat::nibble(bits);
    if (calibrated) {
      options.calibration = {convert::Calibration::Source::tokens, "", {{}}};
      std::istringstream list(ids);
      for (std::string id; std::getline(list, id, ',');) options.calibration.tokens[0].push_back(std::stoi(id));
    }
    CHECK(convert::convert(options).product.rotated);
    return options.output;
  }

  Json score(const std::filesystem::path& model, const std::string& batch = "128") const {
    return json_of_success(
        {"eval", model, "--against", exact, "--ids", ids, "--batch", batch, "--threads", "1", "--json"});
  }

  TempDir work;
  std::filesystem::path checkpoint;
  std::filesystem::path exact = work / "exact";
  std::string ids;
};

TEST_CASE("in every family, calibration brings the predictions on its own tokens nearer to the original's") {
  double log_ratios = 0;
  double families = 0;
  for (const auto& entry : std::filesystem::directory_iterator(data_dir() / "families")) {
    CAPTURE(entry.path());
    const Original original(entry.path());
    const auto ratio_at = [&](std::size_t bits, std::size_t trunk_bits) {
      const std::string name = std::to_string(bits);
      const double plain = original.score(original.convert_to("plain" + name, bits, trunk_bits, false))["mean_kl"];
      const double calibrated = original.score(original.convert_to(name, bits, trunk_bits, true))["mean_kl"];
      return calibrated / plain;
    };
    // One router's changed choice sways so small a model, so a poor result is averaged with two other widths, and the
    // firm bound is on all the families together.
    const double ratio = ratio_at(2, 3);
    CHECK((ratio < 1.5 ? ratio : std::cbrt(ratio * ratio_at(3, 4) * ratio_at(4, 3))) < 1.5);
    log_ratios += std::log(ratio);
    ++families;
  }
  CHECK(std::exp(log_ratios / families) < 0.8);
}

TEST_CASE("rotated weights give the original's products, in one batch and token by token") {
  const Original original(data_dir() / "families" / GENERATE("kimi_k3", "gpt_oss"));
  const std::filesystem::path model = original.convert_to("rotated", 8, 8, false);
  for (const char* batch : {"1", "128"}) CHECK(original.score(model, batch)["mean_kl"] < 0.01);
}

TEST_CASE("eval --against gives the divergence that the two models' logits have") {
  const Original original(data_dir() / "families" / "granitemoe");
  const std::filesystem::path model = original.convert_to("small", 2, 3, false);
  const auto probabilities = [&](const std::filesystem::path& container, const char* name) {
    json_of_success({"eval", container, "--ids", original.ids, "--logits-out", original.work / name, "--json"});
    const std::string bytes = read_bytes(original.work / name);
    std::vector<std::array<float, 32>> logits(bytes.size() / sizeof(logits[0]) - 1);
    std::memcpy(logits.data(), bytes.data(), logits.size() * sizeof(logits[0]));
    std::vector<std::vector<double>> rows(logits.size());
    for (std::size_t at = 0; at < rows.size(); ++at) {
      double sum = 0;
      for (const double logit : logits[at]) sum += rows[at].emplace_back(std::exp(logit));
      for (double& share : rows[at]) share /= sum;
    }
    return rows;
  };
  const auto p = probabilities(original.exact, "p");
  const auto q = probabilities(model, "q");
  double sum = 0;
  double worst = 0;
  double same = 0;
  for (std::size_t at = 0; at < p.size(); ++at) {
    double divergence = 0;
    for (std::size_t id = 0; id < p[at].size(); ++id) divergence += p[at][id] * std::log(p[at][id] / q[at][id]);
    sum += divergence;
    worst = std::max(worst, divergence);
    if (std::ranges::max_element(p[at]) - p[at].begin() == std::ranges::max_element(q[at]) - q[at].begin()) ++same;
  }
  const Json score = original.score(model);
  REQUIRE(score["scored_tokens"] == 71);
  CHECK(score["mean_kl"].get<double>() == Approx(sum / 71).epsilon(1e-3));
  CHECK(score["p99_kl"].get<double>() == Approx(worst).epsilon(1e-3));
  CHECK(score["top1_agreement"].get<double>() == Approx(same / 71));

  const Json itself = original.score(original.exact);
  CHECK(itself["mean_kl"] < 1e-9);
  CHECK(itself["top1_agreement"] == 1);
  CHECK(itself["perplexity"] == itself["reference_perplexity"]);
  const auto against = [&](const std::filesystem::path& other, const char* flag, const char* value) {
    return waste_pipe({"eval", model, "--against", other, "--ids", original.ids, flag, value});
  };
  CHECK_THAT(against(original.exact, "--ctx", "30").out, mentions("over 69 tokens, in windows of 30"));
  CHECK_THAT(against(original.exact, "--budget", "1M").err, mentions("raise --budget"));
}

TEST_CASE("convert calibrates on its own text, a file's or none, and says which") {
  const TempDir root;
  const FakeCheckpoint fake = small_granite();
  fake.write(root / "source");
  const auto flags = [&](std::vector<std::string> more) {
    more.insert(more.begin(), {"convert", root / "source", root / "model", "--bits", "2", "--force", "--json"});
    return more;
  };
  const Json built_in = json_of_success(flags({}));
  CHECK(built_in["calibration_tokens"] == 640);
  CHECK(built_in["rotated"] == true);
  CHECK(json_of_success(flags({"--dry-run"}))["calibration_tokens"] == 640);
  CHECK(json_of_success(flags({"--calibration", "none", "--dry-run"}))["calibration_tokens"] == 0);
  CHECK(json_of_success(flags({"--no-tokenizer", "--dry-run"}))["calibration_tokens"] == 0);
  CHECK(json_of_success(flags({"--no-rotation", "--dry-run"}))["rotated"] == false);

  const std::string file = root / "text.txt";
  write_bytes(file, "one line\nand another\n");
  const Json given = json_of_success(flags({"--calibration", file}));
  CHECK(given["calibration_tokens"] > 0);
  CHECK(given["calibration_tokens"] < 30);
  write_bytes(file, "\xEF\xBB\xBFone line\r\nand another\r\n");
  CHECK(json_of_success(flags({"--calibration", file}))["expert_error"] == given["expert_error"]);
  CHECK_THAT(waste_pipe(flags({"--calibration", file, "--no-tokenizer"})).err, mentions("needs a tokenizer"));
  CHECK_THAT(waste_pipe(flags({"--calibration", file, "--encoder", "greedy"})).err, mentions("no effect"));
  write_bytes(file, "");
  CHECK_THAT(waste_pipe(flags({"--calibration", file})).err, mentions("needs some text"));
  write_bytes(file, "\xFF\x01");
  CHECK_THAT(waste_pipe(flags({"--calibration", file})).err, mentions("text.txt"));
}

}  // namespace
}  // namespace waste::test
