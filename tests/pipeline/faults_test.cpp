#include "tests/helpers/catch.hpp"
#include "tests/pipeline/rig.hpp"

namespace waste::pipeline {
namespace {

struct FaultCase {
  NoiseModel model{{.banks = 3, .experts = 6, .width = 32, .intermediate = 128}};
  StepInput step;
  Floats expected = expected_output(model, step);
  RigSpec spec{.options = {.prefetch_distance = 2, .prefetch_width = 3}, .slots = 9};

  explicit FaultCase(Arithmetic arithmetic)
      : step(model.random_step(arithmetic == Arithmetic::matmul ? 20 : 1, arithmetic, 1)) {}
};

TEST_CASE("each read in turn fails or delivers a flipped bit once, and is made again") {
  const FaultCase fault(GENERATE(Arithmetic::matvec, Arithmetic::matmul));
  const bool flip = GENERATE(false, true);
  for (std::size_t read = 0; read < (fault.step.tokens == 1 ? 9 : 18); ++read) {
    CAPTURE(read, flip);
    Rig rig(fault.model.experts, fault.spec);
    rig.disk.shuffle(read);
    flip ? rig.disk.corrupt(FakeDisk::nth(read), 1000) : rig.disk.fail(FakeDisk::nth(read));
    CHECK(rig.run(fault.step) == fault.expected);
    CHECK(rig.pipeline.stats().reads_retried == 1);
  }
}

TEST_CASE("each expert in turn cannot be read or is damaged: the error names it, and the pipeline recovers") {
  const FaultCase fault(GENERATE(Arithmetic::matvec, Arithmetic::matmul));
  const bool flip = GENERATE(false, true);
  for (std::uint32_t bank = 0; bank < 3; ++bank) {
    for (const std::uint32_t expert : std::span(fault.step.ids[bank]).first(3)) {
      Rig rig(fault.model.experts, fault.spec);
      rig.disk.shuffle(expert);
      const auto reads = fault.model.reads_of({bank, expert});
      flip ? rig.disk.corrupt(reads, 1000) : rig.disk.fail(reads);
      CHECK_THROWS_WITH(rig.run(fault.step), mentions("bank-" + std::to_string(bank) +
                                                      (flip ? " has a damaged record" : ": Input/output error")));
      const auto cached = rig.pipeline.cached_experts();
      CHECK(std::ranges::count(cached, ExpertId{bank, expert}, &CachedExpert::id) == 0);
      rig.disk.corrupt({}, 0);
      rig.disk.fail({});
      CHECK(rig.run(fault.step) == fault.expected);
    }
  }
}

TEST_CASE("a mirror stands in for a drive that fails or corrupts every read") {
  const FaultCase fault(Arithmetic::matmul);
  Rig rig(fault.model.with_mirror(6), fault.spec);
  const auto original = [](const FakeDisk::Entry& read) { return read.name.starts_with("bank"); };
  GENERATE(false, true) ? rig.disk.corrupt(original, 5) : rig.disk.fail(original);
  CHECK(rig.run(fault.step) == fault.expected);
  CHECK(rig.pipeline.stats().reads_retried > 0);
}

TEST_CASE("cancellation before any task leaves the pipeline usable") {
  const FaultCase fault(GENERATE(Arithmetic::matvec, Arithmetic::matmul));
  RigSpec spec = fault.spec;
  spec.options.serial = GENERATE(false, true);
  spec.threads = GENERATE(1U, 3U);
  Rig rig(fault.model.experts, spec);
  rig.disk.shuffle(1);
  // Each expert is at least two products and each layer a merge, but only one of the workers polls.
  for (int polls = 0; polls < 9 * 2 + 3; ++polls) {
    int left = polls;
    rig.cancelled = [&] { return left-- <= 0; };
    try {
      const Floats output = rig.run(fault.step);
      CHECK(output == fault.expected);
      CHECK((left >= 0 && spec.threads > 1));
    } catch (const Cancelled&) {
      CHECK(left < 0);
    }
    rig.cancelled = {};
    REQUIRE(rig.run(fault.step) == fault.expected);
  }
}

TEST_CASE("cancellation and destruction do not wait for a disk that has stalled") {
  const FaultCase fault(Arithmetic::matmul);
  Rig rig(fault.model.experts, fault.spec);
  rig.disk.hold(FakeDisk::all());
  rig.cancelled = [polls = 0]() mutable { return ++polls > 3; };
  CHECK_THROWS_AS(rig.run(fault.step), Cancelled);
  rig.pipeline.begin_step(100, Arithmetic::matmul);
  CHECK(rig.pipeline.stats().bytes_read == 0);
}

TEST_CASE("an exception from the host's work passes through") {
  const FaultCase fault(Arithmetic::matvec);
  Rig rig(fault.model.experts, fault.spec);
  rig.meanwhile = [] { throw std::bad_alloc(); };
  CHECK_THROWS_AS(rig.run(fault.step), std::bad_alloc);
  rig.meanwhile = {};
  CHECK(rig.run(fault.step) == fault.expected);
}

}  // namespace
}  // namespace waste::pipeline
