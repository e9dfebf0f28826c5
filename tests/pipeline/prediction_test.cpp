#include <cmath>

#include "pipeline/fetch/dispatcher.hpp"
#include "pipeline/predict/grades.hpp"
#include "pipeline/predict/hint_price.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/pipeline/rig.hpp"

namespace waste::pipeline {
namespace {

/// Two banks whose records are four pieces long.
const NoiseModel& model_of_long_records() {
  static const NoiseModel model = [] {
    NoiseModel made({.banks = 2, .experts = 4, .top_k = 1, .width = 32, .intermediate = 32});
    const std::size_t short_bytes = std::exchange(made.experts.shape.record_bytes, 4 * Dispatcher::piece_bytes);
    for (const auto& file : made.files) {
      std::vector<std::byte> padded(4 * made.experts.shape.record_bytes, std::byte{1});
      for (std::size_t expert = 0; expert < 4; ++expert) {
        std::memcpy(&padded[expert * made.experts.shape.record_bytes], &file->bytes[expert * short_bytes], short_bytes);
      }
      file->bytes = std::move(padded);
    }
    return made;
  }();
  return model;
}

std::vector<std::size_t> pieces_read_from(const FakeDisk& disk, std::string_view name) {
  std::vector<std::size_t> pieces;
  for (const FakeDisk::Entry& read : disk.log()) {
    if (read.name == name) pieces.push_back(read.bytes / Dispatcher::piece_bytes);
  }
  return pieces;
}

/// A drive that proves faster than 4 GB/s, as a copy in memory may, is given more than two pieces at a time.
constexpr std::chrono::milliseconds slow_read{10};

bool is_of_second_bank(const FakeDisk::Entry& read) { return read.name == "bank-1"; }

TEST_CASE("a hint is read two pieces at a time, and what is left of it at once or never") {
  const NoiseModel& model = model_of_long_records();
  const StepInput step = model.step_choosing({1});
  const Floats expected = expected_output(model, step);
  Rig rig(model.experts, {.options = {.io_depth = 8, .prefetch_width = 1}});
  const bool is_right = GENERATE(true, false);
  rig.guess_error = is_right ? 0 : 1;
  rig.disk.delay(slow_read);
  rig.disk.hold(is_of_second_bank);
  rig.layer(step, 0);
  CHECK(pieces_read_from(rig.disk, "bank-1") == std::vector<std::size_t>{1, 1});

  rig.meanwhile = [&] { rig.disk.hold({}); };
  CHECK(rig.layer(step, 1) == Floats(expected.begin() + 32, expected.end()));
  rig.settle();
  CHECK(pieces_read_from(rig.disk, "bank-1") == std::vector<std::size_t>{1, 1, is_right ? 2U : 4U});
  CHECK(rig.pipeline.stats().bytes_read == 2 * rig.shape.record_bytes);
}

TEST_CASE("any piece of a hint may fail or be damaged") {
  const NoiseModel& model = model_of_long_records();
  const StepInput step = model.step_choosing({1});
  const Floats expected = expected_output(model, step);
  const std::size_t piece = GENERATE(1U, 2U, 4U);
  Rig rig(model.experts, {.options = {.prefetch_width = 1}});
  GENERATE(false, true) ? rig.disk.corrupt(FakeDisk::nth(piece), 9) : rig.disk.fail(FakeDisk::nth(piece));
  rig.layer(step, 0);
  REQUIRE(rig.disk.await_reads(5));
  CHECK(rig.layer(step, 1) == Floats(expected.begin() + 32, expected.end()));
  CHECK(rig.pipeline.stats().reads_retried == 1);
}

TEST_CASE("a second guess stops the hint that it contradicts, and reads the right expert before its layer") {
  const NoiseModel& model = model_of_long_records();
  const StepInput step = model.step_choosing({1});
  Rig rig(model.experts, {.options = {.prefetch_width = 1}});
  rig.guess_error = 1;
  rig.disk.delay(slow_read);
  rig.disk.hold([&](const FakeDisk::Entry& read) { return read.offset >= 2 * rig.shape.record_bytes; });
  rig.layer(step, 0);
  rig.anticipate(step, 1);
  REQUIRE(rig.disk.await_reads(1 + 2 + 4));
  rig.layer(step, 1);

  const PipelineStats stats = rig.pipeline.stats();
  CHECK(stats.experts_prefetched == 1);
  CHECK(stats.prefetch_wasted == 1);
  CHECK(stats.bytes_read == 2 * rig.shape.record_bytes);
}

TEST_CASE("the first bank is read from a guess made before any layer") {
  const NoiseModel model;
  Rig rig(model.experts);
  const StepInput step = model.step_choosing({2, 5, 7});
  rig.pipeline.begin_step(1, Arithmetic::matvec);
  rig.anticipate(step, 0);
  REQUIRE(rig.disk.await_reads(3));
  rig.layer(step, 0);
  CHECK(rig.pipeline.stats().experts_missed == 0);
}

TEST_CASE("across the head, the first bank's habitual experts are read for the next token") {
  const NoiseModel model({.banks = 6, .experts = 32, .top_k = 2, .width = 32, .intermediate = 32});
  Rig rig(model.experts, {.slots = 4});
  rig.guess_error.reset();
  rig.disk.delay(std::chrono::milliseconds(1));
  std::uint64_t prefetched = 0;
  for (int token = 0; token < 8; ++token) {
    // Several rows that agree make the later banks' experts outscore the first's, which the cache then loses.
    const StepInput first = model.step_choosing({1, 2});
    StepInput rest = model.random_step(4, Arithmetic::matvec, 0);
    rest.ids.assign(6, {3, 4, 3, 4, 3, 4, 3, 4});
    rig.pipeline.begin_step(1, Arithmetic::matvec);
    rig.layer(first, 0);
    for (std::size_t bank = 1; bank < 6; ++bank) rig.layer(rest, bank);
    prefetched = rig.pipeline.stats().experts_prefetched;
  }
  CHECK(prefetched > 0);
}

TEST_CASE("the predictor is left alone when it cannot help") {
  const NoiseModel model;
  const StepInput step = model.step_choosing({1, 2, 3});
  SECTION("everything is cached") {
    Rig rig(model.experts, {.options = {.prefetch_width = 3}});
    rig.second_guess_error = 0;
    rig.pipeline.preload(model.all_experts());
    rig.run(step);
    CHECK(rig.predictions == 0);
    CHECK(rig.pipeline.stats().experts_hit == 12);
  }
  SECTION("nothing has missed for a while") {
    Rig rig(model.experts);
    rig.second_guess_error = 0;
    for (int token = 0; token < 30; ++token) rig.run(step);
    CHECK(std::exchange(rig.predictions, 0) > 0);
    rig.run(step);
    CHECK(rig.predictions == 0);
  }
}

TEST_CASE("left to adapt, prefetch gives up on a predictor that is always wrong") {
  const NoiseModel model({.experts = 64, .width = 32, .intermediate = 32});
  Rig rig(model.experts, {.slots = 12});
  rig.guess_error = 1;
  std::uint64_t wasted = 0;
  for (unsigned token = 0; token < 40; ++token) {
    if (token == 20) wasted = rig.pipeline.stats().prefetch_wasted;
    rig.run(model.step_choosing({token % 8 * 8, token % 8 * 8 + 2, token % 8 * 8 + 4}));
  }
  CHECK(wasted > 0);
  CHECK(rig.pipeline.stats().prefetch_wasted == wasted);
}

TEST_CASE("a hint must be surer the less the cores wait, and if a better guess will follow") {
  HintPrice price;
  const double while_starved = price.least_chance(false);
  CHECK(while_starved < 0.5);
  CHECK(price.least_chance(true) > while_starved);
  for (int layer = 0; layer < 100; ++layer) price.note_layer(0.1, 1);
  CHECK(price.least_chance(false) > 0.75);
  CHECK(price.hints_can_help());
  for (int layer = 0; layer < 100; ++layer) price.note_layer(0, 1);
  CHECK_FALSE(price.hints_can_help());
  price.note_layer(5, 1);
  CHECK(price.hints_can_help());
}

TEST_CASE("a grade's chance starts from its margin and follows what comes true") {
  TrackRecord record;
  const Grade sure = Grade::by_margin(INFINITY);
  const Grade doubtful = Grade::by_margin(-1);
  CHECK(sure < doubtful);
  CHECK(record.chance(sure, 0) > 0.95);
  CHECK(record.chance(doubtful, 0) < 0.3);
  for (int guess = 0; guess < 400; ++guess) record.note(sure, guess % 4 == 0);
  CHECK(record.chance(sure, 0) == Approx(0.25).margin(0.03));
}

}  // namespace
}  // namespace waste::pipeline
