#include "text/sampler.hpp"

#include <cmath>
#include <limits>

#include "tests/helpers/catch.hpp"

namespace waste::test {
namespace {

using text::Sampler;

/// Checks how often each id is drawn against `weights`, to four standard deviations.
void check_shares(text::SamplerOptions options, const std::vector<float>& logits, const std::vector<double>& weights) {
  constexpr int draws = 20'000;
  options.seed = 7;
  Sampler sampler(options);
  std::vector<int> counts(logits.size());
  for (int draw = 0; draw < draws; ++draw) ++counts[sampler.sample(logits)];
  double total = 0;
  for (const double weight : weights) total += weight;
  for (std::size_t id = 0; id < logits.size(); ++id) {
    const double share = weights[id] / total;
    CHECK(std::abs(counts[id] - share * draws) <= 4 * std::sqrt(draws * share * (1 - share)));
  }
}

TEST_CASE("greedy sampling takes the lowest id on a tie and passes over NaN") {
  CHECK(Sampler({}).sample(std::vector{std::nanf(""), 1.F, 3.F, 3.F}) == 2);
}

TEST_CASE("tokens are drawn in proportion to what temperature, top-k and top-p leave") {
  const std::vector logits{std::log(1.F), std::log(4.F), std::log(2.F), std::log(3.F)};
  check_shares({.temperature = 1}, logits, {1, 4, 2, 3});
  check_shares({.temperature = 0.5F}, logits, {1, 16, 4, 9});
  check_shares({.temperature = 1, .top_k = 3}, logits, {0, 4, 2, 3});
  check_shares({.temperature = 1, .top_p = 0.75F}, logits, {0, 4, 2, 3});
  check_shares({.temperature = 1, .top_k = 3, .top_p = 0.75F}, logits, {0, 4, 0, 3});
  check_shares({.temperature = 1, .top_p = 1e-9F}, logits, {0, 1, 0, 0});
  check_shares({.temperature = 1, .top_p = 0.5F}, {0, 0, 0, 0}, {1, 1, 0, 0});
  check_shares({.temperature = 1}, {std::nanf(""), 0, -std::numeric_limits<float>::infinity(), 0}, {0, 1, 0, 1});
}

TEST_CASE("a seed fixes the tokens on every platform, and no seed varies them") {
  const std::vector<float> flat(1000);
  const auto draw = [&](std::optional<std::uint64_t> seed) {
    Sampler sampler({.temperature = 1, .seed = seed});
    return std::vector{sampler.sample(flat), sampler.sample(flat), sampler.sample(flat), sampler.sample(flat)};
  };
  // The first outputs of MT19937-64 with its default seed, in thousandths of their range.
  CHECK(draw(5489) == std::vector{786, 250, 710, 946});
  CHECK(draw(std::nullopt) != draw(std::nullopt));
}

TEST_CASE("sampling options out of range are refused") {
  CHECK_THROWS_WITH(Sampler({.temperature = -1}), mentions("temperature"));
  CHECK_THROWS_WITH(Sampler({.top_p = 0}), mentions("top-p"));
}

}  // namespace
}  // namespace waste::test
