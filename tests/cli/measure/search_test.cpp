#include "cli/measure/search.hpp"

#include <random>

#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"

namespace waste::measure {
namespace {

SearchResult search_with(const std::function<double(const PipelineOptions&)>& speed, std::size_t most_trials = 1000) {
  std::size_t trials = 0;
  SearchResult result = search_settings({
      .changes = candidate_changes(8, 4, 8),
      .trial = [&](const Tuning& tuning) { return ++trials, speed(tuned({}, tuning)); },
      .has_time = [&](std::size_t more) { return trials + more <= most_trials; },
      .on_verdict = [](const Verdict& verdict) { CHECK(verdict.baseline_rates.size() == verdict.rates.size() + 1); },
  });
  CHECK(trials <= most_trials);
  return result;
}

TEST_CASE("the search finds and combines real gains under noise") {
  std::mt19937 random(GENERATE(1, 2, 3));
  const SearchResult result = search_with([&](const PipelineOptions& options) {
    return (options.io_depth == 16 ? 1.2 : 1) * (options.threads == 8 ? 1.15 : 1) * (100 + random() % 5);
  });
  CHECK(as_flags(result.best) == "--io-depth 16 --io-threads 16 --threads 8");
  CHECK(result.untried == 0);
}

TEST_CASE("neither a drifting machine nor a lucky run changes a setting") {
  double rate = 100;
  const double drift = GENERATE(0.9, 1.1);
  CHECK(search_with([&](const PipelineOptions&) { return rate *= drift; }).best.empty());
  int run = 0;
  CHECK(search_with([&](const PipelineOptions&) { return ++run % 6 == 2 ? 200 : 100; }).best.empty());
}

TEST_CASE("a change that time cut short is not kept") {
  const auto speed = [](const PipelineOptions& options) { return options.prefetch_distance == 2 ? 2 : 1; };
  CHECK(search_with(speed, 6).best.empty());
  const SearchResult result = search_with(speed, 7);
  CHECK(as_flags(result.best) == "--prefetch-distance 2");
  CHECK(result.untried == candidate_changes(8, 4, 8).size() - 1);
}

TEST_CASE("a tuning file of version 1 opens") {
  const PipelineOptions options = tuned({}, read_tuning(test::data_dir() / "tuning-v1.json"));
  CHECK(options.io_depth == 8);
  CHECK(options.io_threads == 8);
  CHECK(options.prefetch_distance == 2);
  CHECK(options.threads == 1);
}

TEST_CASE("every change that the search can keep survives saving") {
  const test::TempDir directory;
  for (const Tuning& change : candidate_changes(16, 64, 128)) {
    write_tuning(directory / "tuning.json", change, "caf\xe9.waste");
    CHECK(read_tuning(directory / "tuning.json") == change);
  }
}

TEST_CASE("a damaged tuning file is refused by name") {
  const test::TempDir directory;
  test::write_bytes(
      directory / "tuning.json",
      GENERATE("", "[1]", R"({"version": 1, "sett)", R"({"version": 2, "settings": {}})", R"({"version": 1})",
               R"({"version": 1, "settings": {"io-depth": 0}})", R"({"version": 1, "settings": {"threads": -1}})",
               R"({"version": 1, "settings": {"threads": "2"}})", R"({"version": 1, "settings": {"budget": 1}})"));
  CHECK_THROWS_WITH(read_tuning(directory / "tuning.json"), mentions("tuning.json"));
}

}  // namespace
}  // namespace waste::measure
