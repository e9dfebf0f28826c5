#include <nlohmann/json.hpp>
#include <set>

#include "pipeline/fetch/drives.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/pipeline/rig.hpp"

namespace waste::pipeline {
namespace {

std::size_t reads_from(const FakeDisk& disk, std::string_view prefix) {
  return std::ranges::count_if(disk.log(), [&](const FakeDisk::Entry& read) { return read.name.starts_with(prefix); });
}

TEST_CASE("the next layers are read before this one merges, and then used") {
  const std::size_t distance = GENERATE(1, 2, 3);
  const NoiseModel model;
  Rig rig(model.experts, {.options = {.prefetch_distance = distance, .prefetch_width = 3}});
  const StepInput step = model.step_choosing({2, 5, 7});
  rig.disk.hold(model.reads_of({0, 2}));
  rig.meanwhile = [&] {
    REQUIRE(rig.disk.await_reads(3 + 3 * distance));
    for (std::size_t bank = 0; bank < 4; ++bank) {
      CHECK(reads_from(rig.disk, "bank-" + std::to_string(bank)) == (bank <= distance ? 3 : 0));
    }
    for (std::size_t read = 0; read < 3; ++read) CHECK(rig.disk.log()[read].name == "bank-0");
    rig.disk.hold({});
  };
  rig.layer(step, 0);
  rig.meanwhile = {};
  rig.guess_error.reset();
  for (std::size_t bank = 1; bank <= distance; ++bank) rig.layer(step, bank);

  const PipelineStats stats = rig.pipeline.stats();
  CHECK(rig.disk.reads() == 3 + 3 * distance);
  CHECK(stats.experts_missed == 3);
  CHECK(stats.experts_prefetched == 3 * distance);
  CHECK(stats.prefetch_wasted == 0);
  CHECK(stats.bytes_read == rig.disk.reads() * rig.shape.record_bytes);
  CHECK(stats.prediction_precision == std::vector<double>(distance, 1.0));
}

TEST_CASE("a demand for an expert already being prefetched reads it once") {
  const NoiseModel model({.banks = 2});
  Rig rig(model.experts, {.options = {.prefetch_width = 3}});
  const StepInput step = model.step_choosing({2, 5, 7});
  rig.disk.hold([](const FakeDisk::Entry& read) { return read.name == "bank-1"; });
  rig.layer(step, 0);
  REQUIRE(rig.disk.reads() == 6);
  rig.meanwhile = [&] { rig.disk.hold({}); };
  rig.layer(step, 1);
  CHECK(rig.disk.reads() == 6);
  CHECK(rig.pipeline.stats().experts_prefetched == 3);
}

TEST_CASE("hints leave a lane for demands, and stale ones are cancelled or dropped") {
  const NoiseModel model({.banks = 2});
  Rig rig(model.experts, {.options = {.io_depth = 2, .prefetch_width = 3}});
  const StepInput step = model.step_choosing({0, 1, 2});
  rig.guess_error = 6;
  rig.disk.hold(model.reads_of({1, 6}));
  rig.layer(step, 0);
  CHECK(reads_from(rig.disk, "bank-1") == 1);
  rig.layer(step, 1);
  rig.settle();

  const PipelineStats stats = rig.pipeline.stats();
  CHECK(reads_from(rig.disk, "bank-1") == 4);
  CHECK(stats.prefetch_wasted == 1);
  CHECK(stats.bytes_read == 6 * rig.shape.record_bytes);
  CHECK(stats.prediction_precision == std::vector{0.0});
}

TEST_CASE("each queue reaches its depth and no more") {
  const std::size_t depth = GENERATE(1, 3, 5);
  const NoiseModel model({.banks = 1, .experts = 16, .top_k = 16});
  const StepInput step = model.random_step(1, Arithmetic::matvec, 1);

  SECTION("the reads in flight and the fetch queue, behind a stalled disk") {
    Rig rig(model.experts, {.options = {.io_depth = depth, .fetch_queue = depth}});
    rig.disk.hold(FakeDisk::all());
    rig.meanwhile = [&] { rig.disk.hold({}); };
    rig.run(step);
    CHECK(rig.disk.peak_in_flight() == depth);
    CHECK(stage_in(rig.pipeline.stats(), Stage::fetch).peak_queue == depth);
  }
  SECTION("the ready queue, before any worker starts") {
    Rig rig(model.experts, {.options = {.io_depth = 16, .ready_queue = depth}});
    rig.meanwhile = [&] {
      CHECK(rig.disk.reads() == depth);
      const StageStats ready = stage_in(rig.pipeline.stats(), Stage::decode);
      CHECK(ready.queue == depth);
      CHECK(ready.queue_limit == depth);
    };
    rig.run(step);
    CHECK(stage_in(rig.pipeline.stats(), Stage::decode).queue == 0);
    CHECK(stage_in(rig.pipeline.stats(), Stage::decode).peak_queue == depth);
  }
  SECTION("the merge queue, while later experts are computed ahead of a slow first one") {
    Rig rig(model.experts, {.options = {.merge_queue = depth}});
    rig.disk.hold(model.reads_of({0, 0}));
    std::thread observer([&] {
      rig.disk.await_reads(16);
      while (stage_in(rig.pipeline.stats(), Stage::merge).peak_queue + 1 < depth) std::this_thread::yield();
      for (const double waited = rig.pipeline.stats().io_wait_s; rig.pipeline.stats().io_wait_s == waited;) {
        std::this_thread::yield();
      }
      rig.disk.hold({});
    });
    rig.run(step);
    observer.join();
    CHECK(stage_in(rig.pipeline.stats(), Stage::merge).peak_queue == depth);
  }
}

TEST_CASE("a serial pipeline neither predicts nor reads while it computes") {
  NoiseModel model;
  FakeDisk disk;
  std::atomic<std::size_t> early_checks = 0;
  model.experts.check = [&](ExpertId id, std::span<const std::byte>, const io::Source&) {
    if (disk.reads() != 3 * (id.bank + std::size_t{1})) ++early_checks;
  };
  Rig rig(model.experts, {.options = {.io_depth = 1, .serial = true}, .reader = &disk});
  disk.delay(std::chrono::microseconds(200));
  rig.meanwhile = [&] { CHECK(disk.reads() % 3 == 0); };
  rig.run(model.step_choosing({1, 2, 3}));
  CHECK(early_checks == 0);
  CHECK(rig.predictions == 0);
}

TEST_CASE("a large batch starts reading at begin_step and reads each expert once through any cache") {
  const NoiseModel model;
  const StepInput step = model.random_step(60, Arithmetic::matmul, 1);
  Rig rig(model.experts, {.options = {.ready_queue = 2}, .slots = GENERATE(3U, 8U, 20U, 48U)});
  if (GENERATE(false, true)) rig.guess_error.reset();
  rig.pipeline.begin_step(step.tokens, step.arithmetic);
  CHECK(rig.disk.reads() > 0);
  for (std::size_t bank = 0; bank < 4; ++bank) rig.layer(step, bank);
  CHECK(rig.disk.reads() == 48);
  CHECK(rig.pipeline.stats().experts_prefetched > 0);
}

TEST_CASE("reads are shared between drives by their speed") {
  constexpr std::array read_time{std::chrono::milliseconds(1), std::chrono::milliseconds(3)};
  Drives drives;
  std::multiset<std::pair<Clock::time_point, std::size_t>> finishes;
  std::array<Clock::time_point, 2> free_at{};
  std::array<int, 2> reads{};
  for (Clock::time_point now; reads[0] + reads[1] < 400;) {
    if (finishes.size() == 8) {
      const auto [time, drive] = finishes.extract(finishes.begin()).value();
      now = time;
      drives.end_read(drive, 1000, true, now);
    }
    const std::size_t drive = drives.choose(0b11, 1000, now);
    drives.begin_read(drive, 1000, now);
    free_at[drive] = std::max(free_at[drive], now) + read_time[drive];
    finishes.emplace(free_at[drive], drive);
    ++reads[drive];
  }
  CHECK(reads[1] == Approx(100).margin(10));
  CHECK(drives.service_s(1000) == Approx(0.00075));
}

TEST_CASE("a mirror that stalled once is used again after one trial") {
  using std::chrono::milliseconds;
  Drives drives;
  drives.note_present(0b11);
  Clock::time_point now;
  const auto read = [&](std::size_t drive, milliseconds time) {
    drives.begin_read(drive, 1000, now);
    drives.end_read(drive, 1000, true, now += time);
  };
  read(1, milliseconds(50));
  read(0, milliseconds(2));
  CHECK(drives.choose(0b11, 1000, now) == 0);
  while (drives.choose(0b11, 1000, now) == 0) read(0, milliseconds(2));
  read(1, milliseconds(1));
  CHECK(drives.choose(0b11, 1000, now) == 1);
}

TEST_CASE("a partial mirror serves the records that it has") {
  const NoiseModel model;
  Rig rig(model.with_mirror(6));
  const StepInput step = model.random_step(60, Arithmetic::matmul, 1);
  CHECK(rig.run(step) == expected_output(model, step));
  CHECK(reads_from(rig.disk, "mirror") > 0);
  CHECK(rig.pipeline.stats().reads_retried == 0);
}

TEST_CASE("the trace is JSON with the stages, reads and queues, and its memory is bounded") {
  const NoiseModel model;
  const std::size_t bytes = GENERATE(400, 1 << 20);
  Tracer tracer(bytes);
  {
    const TraceSpan span(&tracer, "step");
    Rig(model.experts, {.options = {.prefetch_width = 3}, .tracer = &tracer}).run(model.step_choosing({1, 2, 3}));
  }
  std::string text;
  tracer.write([&](std::string_view piece) { text += piece; });
  const auto trace = nlohmann::json::parse(text);
  CHECK((trace["otherData"]["dropped_events"] > 0) == (bytes == 400));
  std::set<std::string> names;
  for (const auto& event : trace["traceEvents"]) names.insert(event["name"].get<std::string>());
  if (bytes == 400) return;
  for (const char* name :
       {"step", "predict", "demand", "hint", "decode", "matvec", "merge", "fetch queue", "ready queue"}) {
    CHECK(names.contains(name));
  }
}

}  // namespace
}  // namespace waste::pipeline
