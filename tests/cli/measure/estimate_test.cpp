#include "cli/measure/estimate.hpp"

#include "tests/helpers/catch.hpp"

namespace waste::measure {
namespace {

TEST_CASE("the hit rate rises with the cache, from nothing to all, and never beyond what the cache holds") {
  const double model_tokens = GENERATE(1.0, 4.0, 32.0, 56.0);
  CHECK(expected_hit_rate(0, model_tokens) == 0);
  CHECK(expected_hit_rate(model_tokens / 4, model_tokens, 0) == Approx(0.25));
  CHECK(expected_hit_rate(model_tokens, model_tokens) == 1);
  for (int percent = 1; percent <= 100; ++percent) {
    const double cache_tokens = model_tokens * percent / 100;
    REQUIRE(expected_hit_rate(cache_tokens, model_tokens) >
            expected_hit_rate(cache_tokens - model_tokens / 100, model_tokens));
    REQUIRE(expected_hit_rate(cache_tokens, model_tokens) <= cache_tokens);
  }
}

TEST_CASE("the estimate counts missed experts and the streamed trunk") {
  const ModelInfo info{.expert_bytes = 3200};
  const MemoryPlan memory{.streamed_trunk_bytes = 300, .token_expert_bytes = 100};
  const auto rate = [&](const PipelineOptions& options) {
    return estimate_speed(info, memory, {.token_s = 1}, 100, options).tokens_per_s;
  };
  CHECK(rate({.serial = true}) == Approx(1.0 / 5));
  CHECK(rate({.prefetch_distance = 0}) > 1.0 / 5);
  CHECK(rate({}) > rate({.prefetch_distance = 0}));
  CHECK(rate({}) <= 1.0 / 4);
  const Costs costly_reads{.token_s = 1, .read_byte_s = 0.01};
  CHECK(estimate_speed(info, memory, costly_reads, 0, {.prefetch_distance = 0}).tokens_per_s == Approx(1.0 / 5));
  CHECK(estimate_speed(info, memory, costly_reads, 0, {}).tokens_per_s == Approx(1.0 / 5.08));
}

TEST_CASE("wrong hints add to the experts that are read, and not to the streamed trunk") {
  const MemoryPlan memory{.streamed_trunk_bytes = 300, .token_expert_bytes = 100};
  const auto read_bytes = [&](const PipelineOptions& options) {
    return estimate_speed({.expert_bytes = 3200}, memory, {.token_s = 1}, 100, options).read_bytes;
  };
  CHECK(read_bytes({.serial = true}) == Approx(400));
  CHECK(read_bytes({.prefetch_distance = 0}) == Approx(400));
  CHECK(read_bytes({}) == Approx(408));
}

TEST_CASE("a first reply pays for filling the cache, but reads no expert twice where all fit") {
  const ModelInfo info{.expert_bytes = 3200};
  const MemoryPlan memory{.expert_cache_bytes = 3200, .token_expert_bytes = 100};
  const Estimate estimate = estimate_speed(info, memory, {.token_s = 1, .full_context_s = 3}, 0, {});
  CHECK(estimate.hit_rate == 1);
  CHECK(estimate.read_bytes > 0);
  CHECK(estimate.read_bytes * estimated_reply_tokens < 3200);
  CHECK(estimate.tokens_per_s == Approx(1));
  CHECK(estimate.full_context_tokens_per_s == Approx(0.25));
  CHECK(estimate_speed(info, memory, {.token_s = 1, .fresh_byte_s = 1}, 0, {}).tokens_per_s < 0.5);
}

TEST_CASE("a prompt reads the experts once for each of its steps, unless they stay cached") {
  const auto bytes_read = [](std::size_t batch, std::uint64_t cache_bytes) {
    const MemoryPlan memory{.expert_cache_bytes = cache_bytes, .token_expert_bytes = 100, .batch = batch};
    return estimated_prompt_tokens / estimate_speed({.expert_bytes = 800}, memory, {}, 1, {}).prompt_tokens_per_s;
  };
  CHECK(bytes_read(8192, 0) == Approx(800).epsilon(0.02));
  CHECK(bytes_read(256, 0) == Approx(1600).epsilon(0.02));
  CHECK(bytes_read(256, 800) == Approx(800).epsilon(0.02));
  CHECK(bytes_read(1, 0) == Approx(100 * estimated_prompt_tokens));
}

}  // namespace
}  // namespace waste::measure
