#include "cli/measure/estimate.hpp"

#include "cli/measure/bottleneck.hpp"
#include "tests/helpers/catch.hpp"

namespace waste::measure {
namespace {

TEST_CASE("the hit rate rises with the cache, from nothing to all, and never beyond what the cache holds") {
  const double model_tokens = GENERATE(1.0, 4.0, 32.0, 56.0);
  CHECK(expected_hit_rate(0, model_tokens) == 0);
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
  MemoryPlan memory{.expert_cache_bytes = 3200, .token_expert_bytes = 100};
  CHECK(estimate_speed(info, memory, 0.5, 100, false).tokens_per_s == Approx(2));
  memory.expert_cache_bytes = 0;
  memory.streamed_trunk_bytes = 300;
  CHECK(estimate_speed(info, memory, 1, 100, true).tokens_per_s == Approx(1.0 / 5));
  CHECK(estimate_speed(info, memory, 1, 100, false).tokens_per_s > 1.0 / 5);
  CHECK(estimate_speed(info, memory, 1, 100, false).tokens_per_s <= 1.0 / 4);
}

TEST_CASE("a wait for the disk is answered by the flag that removes its cause") {
  Evidence evidence{.decoding = {.tokens = 10, .seconds = 1, .io_wait_s = 0.5, .bytes_read = 1000},
                    .disk = {1100, 16, true}};
  CHECK_THAT(name_bottleneck(evidence), mentions("The disk is") && mentions("--budget") && mentions("--mirror"));
  evidence.options.io_limit_bytes_per_s = 1100;
  CHECK_THAT(name_bottleneck(evidence), mentions("--io-limit"));
  evidence.disk.bytes_per_s = 5000;
  CHECK_THAT(name_bottleneck(evidence), mentions("--io-depth 16"));
  evidence.options.prefetch_distance = 0;
  CHECK_THAT(name_bottleneck(evidence), mentions("--prefetch-distance 1"));
  evidence.cache_holds_model = true;
  CHECK_THAT(name_bottleneck(evidence), mentions("--learn"));
  evidence.memory = {.recommended_bytes = 5 << 20, .streamed_trunk_bytes = 80};
  CHECK_THAT(name_bottleneck(evidence), mentions("--budget 5M"));
  evidence.options.serial = true;
  CHECK_THAT(name_bottleneck(evidence), mentions("--serial"));
}

TEST_CASE("busy cores are told from saturated memory") {
  Evidence evidence{.decoding = {.tokens = 10, .seconds = 1}, .memory_s = 0.09, .has_vq_experts = true};
  CHECK_THAT(name_bottleneck(evidence), mentions("RAM is"));
  evidence.memory_s = 0.03;
  CHECK_THAT(name_bottleneck(evidence), mentions("Computing is") && mentions("--format nibble"));
  evidence.idle_cores = 2;
  CHECK_THAT(name_bottleneck(evidence), mentions("--threads"));
  evidence.has_faster_isa = true;
  CHECK_THAT(name_bottleneck(evidence), mentions("--isa"));
  CHECK_THAT(name_bottleneck({}), mentions("raise -n"));
}

}  // namespace
}  // namespace waste::measure
