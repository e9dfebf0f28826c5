#include <atomic>

#include "tests/engine/helpers.hpp"

namespace waste::test {
namespace {

std::uint64_t sum_of_parts(const MemoryPlan& plan) {
  return plan.trunk_bytes - plan.streamed_trunk_bytes + plan.state_bytes + plan.scratch_bytes + plan.snapshot_bytes +
         plan.expert_cache_bytes;
}

MemoryPlan plan_on(const std::filesystem::path& model, const EngineOptions& options, const io::MemoryStatus& memory) {
  engine::Description description(model);
  return engine::Allocation(description, nullptr, options, memory).plan();
}

/// The tiny model's shapes, widened to some 3 GiB, as a config alone.
std::filesystem::path write_large_config(const TempDir& dir) {
  std::string config(tiny_kimi_linear);
  for (const auto& [from, to] : {std::pair<std::string, std::string>{"\"hidden_size\": 128", "\"hidden_size\": 8192"},
                                 {"\"num_experts\": 8", "\"num_experts\": 1600"},
                                 {"\"vocab_size\": 272", "\"vocab_size\": 32768"}}) {
    config.replace(config.find(from), from.size(), to);
  }
  write_bytes(dir / "config.json", config);
  return dir / "config.json";
}

}  // namespace

TEST_CASE("every budget from the floor up is divided without excess, and more never streams more") {
  const TempDir dir;
  const auto config = write_large_config(dir);
  EngineOptions options{.snapshots = GENERATE(false, true)};
  const MemoryPlan bounds = plan(config, options);
  REQUIRE(bounds.floor_bytes < bounds.resident_floor_bytes - 200 * mib);

  std::uint64_t streamed_before = bounds.trunk_bytes;
  for (options.budget_bytes = bounds.floor_bytes; options.budget_bytes < 4 * gib;
       options.budget_bytes += options.budget_bytes / 7) {
    const MemoryPlan divided = plan(config, options);
    CAPTURE(options.budget_bytes);
    CHECK(sum_of_parts(divided) <= options.budget_bytes);
    CHECK(divided.expert_cache_bytes >= divided.min_expert_cache_bytes);
    CHECK((divided.streamed_trunk_bytes > 0) == (options.budget_bytes < bounds.resident_floor_bytes));
    CHECK(divided.streamed_trunk_bytes <= streamed_before);
    streamed_before = divided.streamed_trunk_bytes;
  }
}

TEST_CASE("the automatic budget respects RAM, cgroups and what is free, and stops when the model fits") {
  const TempDir dir;
  const auto config = write_large_config(dir);
  CHECK(plan_on(config, {}, {2 * gib, 2 * gib, 2 * gib}).budget_bytes == 1536 * mib);
  CHECK(plan_on(config, {}, {64 * gib, gib, gib}).budget_bytes == 768 * mib);
  CHECK(plan_on(config, {}, {64 * gib, 64 * gib, gib}).budget_bytes < gib);

  const MemoryPlan starved = plan_on(config, {}, {gib, gib, mib});
  CHECK(starved.budget_bytes == starved.floor_bytes);

  const MemoryPlan roomy = plan_on(config, {}, {64 * gib, 64 * gib, 64 * gib});
  CHECK(roomy.expert_cache_bytes >= describe(config).expert_bytes);
  CHECK(roomy.budget_bytes == sum_of_parts(roomy));
}

TEST_CASE("a budget below the floor is refused before loading") {
  const TinyModel model;
  EngineOptions options = small_options();
  options.budget_bytes = plan(model.path(), options).floor_bytes - 1;
  check_refusal([&] { Engine(model.path(), options); }, ErrorCode::out_of_memory, "below this model's floor");
}

TEST_CASE("under memory pressure the cache shrinks, later regrows, and the tokens stay the same") {
  const TinyModel model(tiny_k3);
  const Logits expected = Rig(model.path(), small_options()).reply(random_prompt(20), 8);

  std::atomic<std::uint64_t> available = 8 * gib;
  std::string notes;
  EngineOptions options = small_options();
  options.on_note = [&](std::string_view note) { notes += note; };
  Rig rig(model.path(), options, 2,
          {.probe = [&] { return engine::Headroom{{16 * gib, 16 * gib, available}}; }, .probe_interval = {}});
  const auto cache_after_reply = [&] {
    rig.reply(random_prompt(3, 9), 1);
    CHECK((rig.reply(random_prompt(20), 8) == expected));
    return rig.core->stats().pipeline.cache_bytes;
  };

  const std::uint64_t full = cache_after_reply();
  available = 100 * mib;
  CHECK(cache_after_reply() == rig.core->plan().min_expert_cache_bytes);
  CHECK_THAT(notes, mentions("short of memory"));
  available = 8 * gib;
  CHECK(cache_after_reply() == full);
}

TEST_CASE("experts that were learnt are cached at the next open") {
  const TinyModel model;
  const auto run = [&] {
    const Engine engine(model.path(), small_options());
    Session session(engine);
    session.prefill(random_prompt(3));
    session.generate(exactly(5));
    CHECK(engine.save_usage() == model / "usage.waste");
    const PipelineStats stats = engine.stats().pipeline;
    return stats.experts_missed + stats.experts_prefetched;
  };
  CHECK(run() > 0);
  CHECK(run() == 0);
}

TEST_CASE("where the container cannot take the usage list, the user's cache directory does") {
  const TinyModel model;
  const TempDir cache;
  test::set_variable("XDG_CACHE_HOME", cache.path());
  std::filesystem::create_directories(model / "usage.waste" / "in the way");  // permissions would not stop root
  std::error_code refused_on_windows;
  std::filesystem::last_write_time(
      model / "usage.waste", std::filesystem::file_time_type::clock::now() - std::chrono::hours(1), refused_on_windows);
  for (const bool first : {true, false}) {
    const Engine engine(model.path(), small_options());
    Session(engine).prefill(random_prompt(2));
    CHECK((engine.stats().pipeline.experts_hit == 0) == first);
    CHECK(engine.save_usage().string().starts_with(cache.path().string()));
  }
  test::set_variable("XDG_CACHE_HOME", {});
}

}  // namespace waste::test
