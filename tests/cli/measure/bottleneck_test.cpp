#include "support/bottleneck.hpp"

#include "cli/measure/limits.hpp"
#include "cli/measure/spread.hpp"
#include "tests/helpers/catch.hpp"

namespace waste::measure {
namespace {

/// Ten tokens in a second, through 100 bytes of weights each, with 1,000 bytes read.
Evidence one_second(double waiting_s, double disk_bytes_per_s) {
  Evidence run;
  run.after.decode_tokens = run.after.decode_steps = 10;
  run.after.decode_s = 1;
  run.after.pipeline = {.bytes_read = 1000, .io_wait_s = waiting_s, .threads = 4};
  run.after.pipeline.stages = {{.name = "fetch"}, {.name = "decode"}, {.name = "merge"}};
  run.memory.trunk_bytes = 100;
  run.expert_bytes = 1000;
  run.machine = {.ram_bytes_per_s = 1100, .disk_bytes_per_s = disk_bytes_per_s, .disk_depth = 64};
  return run;
}

TEST_CASE("a wait for the disk is answered by the flag that removes its cause") {
  Evidence run = one_second(0.5, 1100);
  CHECK_THAT(name_bottleneck(run), mentions("The disk is") && mentions("--budget") && mentions("--mirror"));
  run.machine->disk_bytes_per_s = 5000;
  CHECK_THAT(name_bottleneck(run), mentions("20% of the disk's limit") && mentions("--io-depth 64"));
  run.machine.reset();
  CHECK_THAT(name_bottleneck(run), mentions("The disk is") && !mentions("limit"));
  run.memory.expert_cache_bytes = 1000;
  CHECK_THAT(name_bottleneck(run), mentions("--learn"));
  run.memory = {.recommended_bytes = 5 << 20, .trunk_bytes = 100, .streamed_trunk_bytes = 80};
  CHECK_THAT(name_bottleneck(run), mentions("--budget 5M"));
}

TEST_CASE("the user's own setting is named where it leaves the disk idle") {
  Evidence run = one_second(0.5, 2000);
  run.options.ready_queue = 1;
  CHECK(find_bottleneck(run).cause == "disk");
  run.after.pipeline.stages[1].peak_queue = 1;
  CHECK_THAT(name_bottleneck(run), mentions("--ready-queue 1 sat at its cap") && !mentions("The disk"));
  run.options.io_depth = 1;
  run.options.prefetch_distance = 0;
  CHECK(find_bottleneck(run).cause == "--ready-queue 1 --io-depth 1 --prefetch-distance 0");
  run.machine->disk_bytes_per_s = 1050;
  CHECK_THAT(name_bottleneck(run), mentions("The disk is") && mentions("also, --prefetch-distance 0"));
  run.options.serial = true;
  CHECK(find_bottleneck(run).cause == "--serial");
  run.options.io_limit_bytes_per_s = 1100;
  CHECK(find_bottleneck(run).cause == "--io-limit");
}

TEST_CASE("busy cores are told from saturated memory, and from workers that a setting leaves idle") {
  Evidence run = one_second(0, 5000);
  run.options.prefetch_distance = 0;
  run.machine->has_vq_experts = true;
  CHECK(find_bottleneck(run).cause == "RAM");
  run.machine->ram_bytes_per_s = 3000;
  CHECK_THAT(name_bottleneck(run), mentions("Computing is") && mentions("--format nibble"));
  run.machine->idle_cores = 2;
  run.options.merge_queue = run.after.pipeline.stages[2].peak_queue = 2;
  CHECK(find_bottleneck(run).cause == "--merge-queue 2 --threads 4");
  run.machine->has_faster_isa = true;
  CHECK_THAT(name_bottleneck(run), mentions("--isa auto"));
  run.before = run.after;
  CHECK(name_bottleneck(run).empty());
}

TEST_CASE("a limit is never below what a run reached") {
  Limits limits{.ram_bytes_per_s = 400, .disk = {.bytes_per_s = 400}};
  limits.raise_to(one_second(0.5, 400));
  CHECK(limits.ram_bytes_per_s == Approx(1000));
  CHECK(limits.disk.bytes_per_s == Approx(1000));
  CHECK_THAT(name_bottleneck(one_second(0.5, 400)), mentions("100% of the disk's limit"));
}

TEST_CASE("a gain is called noise where the ranges meet") {
  const Spread baseline({11, 9, 10});
  CHECK(baseline.text() == "10.0 (9.0-11.0)");
  CHECK(Spread({10.5, 13.5}).gain_over(baseline) == "+20.0% (noise)");
  CHECK(Spread({8}).gain_over(baseline) == "-20.0%");
}

}  // namespace
}  // namespace waste::measure
