#include <nlohmann/json.hpp>

#include "io/system.hpp"
#include "pipeline/cache/expert_cache.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"
#include "tests/pipeline/rig.hpp"

namespace waste::pipeline {
namespace {

std::size_t count_cached(const Pipeline& pipeline, std::uint32_t below_expert) {
  return std::ranges::count_if(pipeline.cached_experts(),
                               [&](const CachedExpert& cached) { return cached.id.expert < below_expert; });
}

TEST_CASE("preload takes the first experts that exist and fit, and drops damaged ones") {
  const NoiseModel model;
  Rig rig(model.experts, {.slots = 4});
  rig.disk.corrupt(model.reads_of({3, 0}), 0);
  std::pair<std::uint64_t, std::uint64_t> last;
  rig.pipeline.preload(std::vector<ExpertId>{{0, 1}, {9, 1}, {0, 99}, {0, 1}, {0, 2}, {3, 0}, {0, 3}, {0, 4}},
                       [&](std::uint64_t done, std::uint64_t total) { last = {done, total}; });
  CHECK(last.first == 4 * rig.shape.record_bytes);
  CHECK(last.second == last.first);

  rig.guess_error.reset();
  rig.layer(model.step_choosing({1, 2, 3}), 0);
  CHECK(rig.disk.reads() == 4);
  REQUIRE(rig.pipeline.cached_experts().size() == 3);
  for (const CachedExpert& cached : rig.pipeline.cached_experts()) CHECK(cached.hits == 1);
}

TEST_CASE("experts that were evicted while there was room are still worth caching, most used first") {
  const NoiseModel model;
  ExpertCache cache(model.experts.shape, 3);
  for (std::uint32_t expert = 0; expert < 5; ++expert) {
    cache.usage().note_generated({1, expert}, 10 - expert);
    cache.assign(cache.resident().empty() ? *cache.choose({}) : cache.resident()[0], {1, expert}, true);
    cache.resident()[0].state = Slot::State::checked;
  }
  std::vector<ExpertId> ids;
  for (const CachedExpert& each : cache.worth_caching()) ids.push_back(each.id);
  CHECK(ids == std::vector<ExpertId>{{1, 4}, {1, 0}, {1, 1}});
}

TEST_CASE("a preload can be stopped from its progress callback") {
  const NoiseModel model;
  Rig rig(model.experts);
  rig.disk.hold([](const FakeDisk::Entry& read) { return read.number > 0; });
  CHECK_THROWS_AS(rig.pipeline.preload(model.all_experts(), [](std::uint64_t, std::uint64_t) { throw Cancelled(); }),
                  Cancelled);
  rig.disk.hold({});
  const StepInput step = model.step_choosing({0, 1, 2});
  CHECK(rig.run(step) == expected_output(model, step));
}

TEST_CASE("a lower slot limit keeps the best experts and gives memory back, and a higher one regrows") {
  const NoiseModel model({.banks = 1, .experts = 64, .width = 256, .intermediate = 512});
  Rig rig(model.experts);
  CHECK(rig.pipeline.resident_slots() == 0);
  rig.pipeline.preload(model.all_experts());
  const StepInput step = model.step_choosing({61, 62, 63});
  const Floats output = rig.run(step);

  const std::uint64_t before = io::current_rss_bytes();
  rig.pipeline.set_slot_limit(4);
  CHECK(io::current_rss_bytes() + 30 * rig.shape.record_bytes < before);
  CHECK(rig.pipeline.stats().cache_bytes == 4 * rig.shape.record_bytes);
  CHECK(rig.run(step) == output);
  CHECK(rig.disk.reads() == 64);

  rig.pipeline.set_slot_limit(1000);
  rig.pipeline.preload(model.all_experts());
  CHECK(rig.pipeline.resident_slots() == 64);
}

TEST_CASE("a long prompt leaves most of generation's experts cached") {
  const NoiseModel model({.banks = 4, .experts = 64, .top_k = 4, .width = 32, .intermediate = 32});
  Rig rig(model.experts, {.slots = 64});
  for (std::uint32_t first = 0; first < 16; first += 4)
    rig.run(model.step_choosing({first, first + 1, first + 2, first + 3}));
  REQUIRE(count_cached(rig.pipeline, 16) == 64);
  for (unsigned batch = 0; batch < 5; ++batch) rig.run(model.random_step(100, Arithmetic::matmul, batch));
  CHECK(count_cached(rig.pipeline, 16) >= 48);
}

TEST_CASE("nothing is evicted while a slot is free") {
  const NoiseModel model({.banks = 8, .experts = 32, .top_k = 4, .width = 32, .intermediate = 32});
  const StepInput prompt = model.random_step(100, Arithmetic::matmul, 1);
  // At a fixed width every hint is right, so none is in flight at the end for settle() to cancel.
  Rig rig(model.experts, {.options = {.ready_queue = 8, .prefetch_width = 4}, .slots = 200});
  if (GENERATE(false, true)) {
    rig.run(prompt);
  } else {
    for (unsigned token = 0; token < 30; ++token) rig.run(model.random_step(1, Arithmetic::matvec, token));
  }
  rig.settle();
  CHECK(rig.pipeline.cached_experts().size() == std::min<std::size_t>(rig.disk.reads(), 200));
  CHECK(rig.pipeline.resident_slots() == 200);
}

TEST_CASE("a prompt leaves the experts that it used most in the cache") {
  const NoiseModel model({.banks = 16, .experts = 64, .top_k = 4, .width = 32, .intermediate = 32});
  StepInput prompt = model.random_step(100, Arithmetic::matmul, 1);
  for (std::vector<std::uint32_t>& ids : prompt.ids) {
    for (std::size_t route = 0; route < 200; ++route) ids[route] = route % 8;
  }
  Rig rig(model.experts, {.options = {.ready_queue = 8}, .slots = 300});
  rig.run(prompt);
  CHECK(count_cached(rig.pipeline, 8) == 16 * 8);
}

TEST_CASE("the cache's pages are resident a little before its reads reach them, and never past its limit") {
  constexpr std::size_t page = io::huge_page_bytes;
  const io::Memory memory(8 * page);
  PageBacker pages(memory, 3 * page);
  const auto back_all = [&] {
    std::size_t backed = 0;
    for (; pages.behind(); ++backed) pages.back_next();
    return backed;
  };
  CHECK(back_all() == 0);
  memory.data()[page + 5] = std::byte{7};
  pages.follow(page, 8 * page);
  CHECK(back_all() == 3);
  CHECK(memory.data()[page + 5] == std::byte{7});
  pages.follow(5 * page, 7 * page);
  CHECK(back_all() == 2);
  pages.follow(6 * page, 8 * page);
  pages.forget_from(2 * page);
  CHECK(back_all() == 0);
  pages.follow(2 * page, 8 * page);
  CHECK(back_all() == 3);
}

TEST_CASE("the cache policy matches LRU and decayed frequency on real routing", "[conformance]") {
  const NoiseModel model({.banks = 26, .experts = 256, .top_k = 8, .width = 8, .intermediate = 8});
  std::vector<StepInput> steps;
  std::istringstream lines(test::read_bytes(test::conformance_dir() / "routing/kimi-linear-300.jsonl"));
  for (std::string line; std::getline(lines, line);) {
    nlohmann::json::parse(line)["layers"].get_to(steps.emplace_back(model.step_choosing({})).ids);
  }
  const std::pair<std::size_t, double> better_of_both[] = {
      {104, 21.8}, {312, 38.7}, {624, 52.9}, {1248, 67.0}, {2704, 83.4}};
  for (const auto& [slots, percent] : better_of_both) {
    Rig rig(model.experts, {.options = {.prefetch_distance = 0}, .slots = slots, .threads = 1});
    for (const StepInput& step : steps) rig.run(step);
    const PipelineStats stats = rig.pipeline.stats();
    const auto hits = static_cast<double>(stats.experts_hit);
    CHECK(100 * hits / (hits + static_cast<double>(stats.experts_missed)) >= percent - 0.5);
  }
}

}  // namespace
}  // namespace waste::pipeline
