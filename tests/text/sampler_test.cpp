#include "text/sampler.hpp"

#include <cmath>
#include <limits>
#include <set>

#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"
#include "text/penalties.hpp"
#include "text/published_sampling.hpp"

namespace waste::test {
namespace {

using text::Sampler;

/// Checks how often each id is drawn against `weights`, to four standard deviations.
void check_shares(const Sampling& settings, const std::vector<float>& logits, const std::vector<double>& weights) {
  constexpr int draws = 20'000;
  Sampler sampler(settings, 7);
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
  CHECK(Sampler({}, {}).sample(std::vector{std::nanf(""), 1.F, 3.F, 3.F}) == 2);
}

TEST_CASE("tokens are drawn in proportion to what temperature, top-k, top-p and min-p leave") {
  const std::vector logits{std::log(1.F), std::log(4.F), std::log(2.F), std::log(3.F)};
  check_shares({.temperature = 1}, logits, {1, 4, 2, 3});
  check_shares({.temperature = 0.5F}, logits, {1, 16, 4, 9});
  check_shares({.temperature = 1, .top_k = 3}, logits, {0, 4, 2, 3});
  check_shares({.temperature = 1, .top_p = 0.75F}, logits, {0, 4, 2, 3});
  check_shares({.temperature = 1, .top_k = 3, .top_p = 0.75F}, logits, {0, 4, 0, 3});
  check_shares({.temperature = 1, .top_p = 1e-9F}, logits, {0, 1, 0, 0});
  check_shares({.temperature = 1, .min_p = 0.6F}, logits, {0, 4, 0, 3});
  check_shares({.temperature = 0.5F, .min_p = 0.2F}, logits, {0, 16, 4, 9});
  check_shares({.temperature = 1, .min_p = 1}, logits, {0, 1, 0, 0});
  check_shares({.temperature = 1, .top_p = 0.5F}, {0, 0, 0, 0}, {1, 1, 0, 0});
  check_shares({.temperature = 1}, {std::nanf(""), 0, -std::numeric_limits<float>::infinity(), 0}, {0, 1, 0, 1});
}

TEST_CASE("the best tokens are found anywhere in a long vocabulary, and light ones count towards top-p") {
  // Rising logits make every id a candidate in its turn. Together the light ones weigh about 0.6.
  std::vector<float> logits(1003);
  for (std::size_t id = 0; id < logits.size(); ++id) logits[id] = std::log(1e-4F + 1e-6F * static_cast<float>(id));
  logits[64] = logits[1002] = 0;
  logits[700] = std::log(2.F);
  CHECK(Sampler({}, {}).sample(logits) == 700);
  const auto drawn = [&](const Sampling& settings) {
    Sampler sampler(settings, 1);
    sampler.sample(logits);
    const std::vector<Token> tokens = sampler.sample_more(logits, 300);
    return std::set(tokens.begin(), tokens.end());
  };
  CHECK(drawn({.temperature = 1, .top_k = 2}) == std::set{64, 700});
  CHECK(drawn({.temperature = 100, .top_k = 5}) == std::set{64, 700, 1000, 1001, 1002});
  CHECK(drawn({.temperature = 1, .top_p = 0.45F}) == std::set{64, 700});
  CHECK(drawn({.temperature = 1, .top_k = 3, .top_p = 0.45F}) == std::set{700});
}

TEST_CASE("further draws come from the same distribution, or are the best in order") {
  std::vector<float> logits(2000, -100);
  logits[3] = 0;
  logits[1700] = std::log(3.F);
  Sampler sampler({.temperature = 1}, 1);
  sampler.sample(logits);
  const std::vector<Token> more = sampler.sample_more(logits, 4000);
  CHECK(std::abs(std::ranges::count(more, 3) - 1000) < 110);
  CHECK(std::ranges::count(more, 3) + std::ranges::count(more, 1700) == 4000);
  Sampler greedy({}, {});
  greedy.sample(logits);
  CHECK(greedy.sample_more(logits, 3) == std::vector{1700, 3, 0});
}

TEST_CASE("a seed fixes the tokens on every platform, and no seed varies them") {
  const std::vector<float> flat(1000);
  const auto draw = [&](std::optional<std::uint64_t> seed) {
    Sampler sampler({.temperature = 1}, seed);
    return std::vector{sampler.sample(flat), sampler.sample(flat), sampler.sample(flat), sampler.sample(flat)};
  };
  // The first outputs of MT19937-64 with its default seed, in thousandths of their range.
  CHECK(draw(5489) == std::vector{786, 250, 710, 946});
  CHECK(draw(std::nullopt) != draw(std::nullopt));
}

TEST_CASE("sampling options out of range are refused") {
  CHECK_THROWS_WITH(text::resolve_sampling({.temperature = -1}, {}), mentions("temperature"));
  CHECK_THROWS_WITH(text::resolve_sampling({.top_p = 0}, {}), mentions("top_p"));
  CHECK_THROWS_WITH(text::resolve_sampling({.min_p = 1.5F}, {}), mentions("min_p"));
  CHECK_THROWS_WITH(text::resolve_sampling({.repetition_penalty = 0}, {}), mentions("repetition_penalty"));
  CHECK_THROWS_WITH(text::resolve_sampling({.presence_penalty = std::nanf("")}, {}), mentions("presence_penalty"));
  GenerateOptions biased;
  biased.logit_bias = {{4, 1}};
  CHECK_THROWS_WITH(text::Penalties({}, biased, 4, {}), mentions("the id 4"));
  biased.logit_bias = {{3, std::nanf("")}};
  CHECK_THROWS_WITH(text::Penalties({}, biased, 4, {}), mentions("logit_bias"));
}

TEST_CASE("the publisher's settings fill in what the caller leaves, except at temperature 0") {
  const Sampling published{.temperature = 0.6F, .top_k = 20, .top_p = 0.95F, .repetition_penalty = 1.05F};
  CHECK(text::resolve_sampling({}, published) == published);
  CHECK(text::resolve_sampling({.temperature = 1, .top_k = 0}, published) ==
        Sampling{.temperature = 1, .top_p = 0.95F, .repetition_penalty = 1.05F});
  CHECK(text::resolve_sampling({.temperature = 0}, published) == Sampling());
  CHECK(text::resolve_sampling({.temperature = 0, .presence_penalty = 1}, published) ==
        Sampling{.presence_penalty = 1});
}

TEST_CASE("generation_config.json is read as publishers write it") {
  const TempDir directory;
  CHECK(text::read_published_sampling(directory.path()) == Sampling());
  const auto read = [&](const std::string& json) {
    write_bytes(directory.path() / "generation_config.json", json);
    return text::read_published_sampling(directory.path());
  };
  CHECK(read(R"({"eos_token_id": 0, "temperature": null})") == Sampling());
  CHECK(read(R"({"do_sample": true})") == Sampling{.temperature = 1});
  CHECK(read(R"({"temperature": 0.5, "top_k": -1})") == Sampling{.temperature = 0.5F});
  CHECK(read(R"({"top_p": 0.5})") == Sampling{.temperature = 1, .top_p = 0.5F});
  CHECK(read(R"({"do_sample": false, "temperature": 0.5, "top_k": 20})") == Sampling{.top_k = 20});
  CHECK_THROWS_WITH(read(R"({"temperature": "0.5"})"), mentions("temperature must be a number"));
  CHECK_THROWS_WITH(read(R"({"top_p": 2})"), mentions("generation_config.json: top_p is 2"));
}

TEST_CASE("the repetition penalty counts the content, and the other two the reply alone") {
  GenerateOptions options;
  options.logit_bias = {{3, 0.5F}};
  std::vector<Token> content{0, 1};
  const auto after = [&](const Sampling& settings, const std::vector<Token>& reply) {
    std::vector<Token> all = content;
    text::Penalties penalties(settings, options, 4, all);
    for (const Token token : reply) {
      all.push_back(token);
      penalties.advance(all);
    }
    std::vector<float> logits{4, -4, 4, 4};
    penalties.apply(logits);
    return logits;
  };
  CHECK(after({.repetition_penalty = 2}, {}) == std::vector<float>{2, -8, 4, 4.5F});
  CHECK(after({.presence_penalty = 1, .frequency_penalty = 0.25F}, {2, 2, 1}) ==
        std::vector<float>{4, -5.25F, 2.5F, 4.5F});
  options.repetition_window = 2;
  CHECK(after({.repetition_penalty = 2}, {2}) == std::vector<float>{4, -8, 2, 4.5F});
  CHECK(after({.repetition_penalty = 2}, {1, 2}) == std::vector<float>{4, -8, 2, 4.5F});
}

}  // namespace
}  // namespace waste::test
