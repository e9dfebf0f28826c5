#include <cmath>

#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"
#include "tests/helpers/uring.hpp"
#include "tests/pipeline/rig.hpp"

namespace waste::pipeline {
namespace {

Experts in_files(const NoiseModel& model, const test::TempDir& directory) {
  Experts experts = model.experts;
  for (std::size_t bank = 0; bank < model.files.size(); ++bank) {
    const auto& bytes = model.files[bank]->bytes;
    const auto path = directory / model.files[bank]->name();
    test::write_bytes(path, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    experts.banks[bank].copies = {std::make_shared<io::File>(path, io::File::Access::direct)};
  }
  return experts;
}

TEST_CASE("the output is the weighted sum of the chosen experts") {
  using kernels::ExpertFormat;
  for (const auto& format : {ExpertFormat::vq(3), ExpertFormat::nibble(3), ExpertFormat::mxfp4()}) {
    const NoiseModel model({.banks = 2, .experts = 5, .format = format});
    for (const Arithmetic arithmetic : {Arithmetic::matvec, Arithmetic::matmul}) {
      const StepInput step = model.random_step(3, arithmetic, 1);
      const Floats output = Rig(model.experts).run(step);
      const Floats reference = model.reference(step);
      double error = 0;
      double size = 0;
      for (std::size_t i = 0; i < output.size(); ++i) {
        error = std::hypot(error, output[i] - reference[i]);
        size = std::hypot(size, reference[i]);
      }
      CHECK(error < 2e-3 * size);
    }
  }
}

TEST_CASE("no setting, cache size, thread count or completion order changes a bit, or overfills a queue") {
  const unsigned seed = GENERATE(range(0U, 12U));
  std::mt19937 random(seed);
  const auto up_to = [&](std::size_t most) { return 1 + random() % most; };
  const std::size_t top_k = up_to(4);
  const NoiseModel model({up_to(4), top_k + up_to(20) - 1, top_k, 32 * up_to(5), 32 * up_to(5)});
  std::vector<std::pair<StepInput, Floats>> steps;
  for (unsigned index = 0; index < 5; ++index) {
    const bool prefill = up_to(3) == 1;
    const StepInput step =
        model.random_step(up_to(prefill ? 100 : 4), prefill ? Arithmetic::matmul : Arithmetic::matvec, seed + index);
    steps.emplace_back(step, expected_output(model, step));
  }
  for (int variant = 0; variant < 6; ++variant) {
    CAPTURE(seed, variant);
    const PipelineOptions options{.io_depth = up_to(5),
                                  .fetch_queue = up_to(12),
                                  .ready_queue = up_to(8),
                                  .merge_queue = up_to(8),
                                  .prefetch_distance = up_to(4) - 1,
                                  .prefetch_width = up_to(5) - 1,
                                  .serial = up_to(6) == 1};
    const std::size_t total = model.experts.shape.total_experts();
    Rig rig(model.experts, {options, up_to(total), up_to(5)});
    rig.disk.shuffle(random());
    rig.disk.shorten(up_to(2) == 1 ? 0 : 3000);
    for (const auto& [step, expected] : steps) {
      rig.guess_error = up_to(4) == 1 ? std::nullopt : std::optional<std::uint32_t>(up_to(2) - 1);
      rig.second_guess_error = up_to(2) == 1 ? std::nullopt : std::optional<std::uint32_t>(up_to(2) - 1);
      if (up_to(4) == 1) rig.pipeline.set_slot_limit(up_to(total));
      REQUIRE(rig.run(step) == expected);
      REQUIRE(rig.pipeline.resident_slots() <= rig.pipeline.slot_limit());
    }
    PipelineStats stats = rig.pipeline.stats();
    CHECK(rig.disk.peak_in_flight() <= options.io_depth);
    CHECK(stage_in(stats, Stage::fetch).peak_queue <= options.fetch_queue);
    CHECK(stage_in(stats, Stage::decode).peak_queue <= options.ready_queue);
    CHECK(stage_in(stats, Stage::merge).peak_queue <= options.merge_queue);
  }
}

TEST_CASE("every depth at 1 and the smallest cache still make progress") {
  const NoiseModel model({.banks = GENERATE(1U, 3U)});
  Rig rig(model.experts, {{.io_depth = 1,
                           .fetch_queue = 1,
                           .ready_queue = 1,
                           .merge_queue = 1,
                           .prefetch_distance = 2,
                           .prefetch_width = 3,
                           .serial = GENERATE(false, true)},
                          0,
                          3});
  CHECK(rig.pipeline.slot_limit() == 3);
  // With one bank, the cache is often full of experts that the layer needs only after one that is missing.
  for (unsigned seed = 0; seed < 6; ++seed) {
    const StepInput step = seed % 2 == 0 ? model.random_step(20, Arithmetic::matmul, seed)
                                         : model.random_step(4, Arithmetic::matvec, seed);
    REQUIRE(rig.run(step) == expected_output(model, step));
  }
}

void check_back_end(const std::shared_ptr<io::Reader>& back_end) {
  const NoiseModel model;
  const test::TempDir directory;
  const Experts experts = in_files(model, directory);
  const std::vector<std::shared_ptr<io::Reader>> readers{back_end, io::limit_rate(back_end, std::uint64_t{1} << 30)};
  for (const auto& reader : readers) {
    Rig rig(experts, {.slots = 10, .reader = reader.get()});
    for (const StepInput& step :
         {model.random_step(30, Arithmetic::matmul, 1), model.random_step(1, Arithmetic::matvec, 2)}) {
      CHECK(rig.run(step) == expected_output(model, step));
    }
  }
}

TEST_CASE("the thread pool gives the same bits") { check_back_end(io::make_thread_reader(3)); }

TEST_CASE("io_uring gives the same bits", "[uring]") {
  if (const auto reader = test::uring_or_skip(4)) check_back_end(reader);
}

TEST_CASE("a token's output does not depend on what shares its step") {
  const NoiseModel model({.banks = 1, .experts = 5});
  const StepInput shared = model.random_step(4, GENERATE(Arithmetic::matvec, Arithmetic::matmul), 1);
  Rig rig(model.experts);
  const Floats together = rig.run(shared);
  CHECK(rig.disk.reads() <= 5);
  for (std::size_t token = 0; token < shared.tokens; ++token) {
    const auto part = [&](const auto& values) {
      const std::size_t count = values.size() / shared.tokens;
      return std::vector(values.data() + token * count, values.data() + (token + 1) * count);
    };
    CHECK(rig.run({shared.arithmetic, 1, {part(shared.ids[0])}, part(shared.weights), part(shared.input)}) ==
          part(together));
  }
}

TEST_CASE("a bank truncated during a run is named, and the pipeline goes on") {
  const NoiseModel model;
  const test::TempDir directory;
  Rig rig(in_files(model, directory));
  std::filesystem::resize_file(directory / "bank-2", 5 * rig.shape.record_bytes + 100);
  CHECK_THROWS_WITH(rig.run(model.step_choosing({0, 1, 5})), mentions("bank-2 ends before byte"));
  const StepInput step = model.step_choosing({0, 1, 4});
  CHECK(rig.run(step) == expected_output(model, step));
}

TEST_CASE("misuse is refused before anything is read") {
  const NoiseModel model;
  Rig rig(model.experts);
  CHECK_THROWS_WITH(rig.run(model.step_choosing({1, 2, 1})), mentions("expert 1 twice"));
  CHECK_THROWS_WITH(rig.run(model.step_choosing({1, 2, 12})), mentions("expert 12, but bank 0 has 12"));
  CHECK_THROWS_WITH(rig.run(model.step_choosing({1, 2})), mentions("need 3 ids"));
  CHECK_THROWS_WITH(rig.run(model.random_step(5, Arithmetic::matvec, 1)), mentions("1 to 4 tokens, not 5"));
  CHECK(rig.disk.reads() == 0);

  CHECK_THROWS_WITH(Rig(model.experts, {.options = {.merge_queue = 0}}), mentions("merge queue"));
  Experts overlong = model.experts;
  overlong.shape.scale_offsets[down_matrix] = overlong.shape.record_bytes - 1;
  CHECK_THROWS_WITH(Rig(overlong), mentions("reach past"));
}

}  // namespace
}  // namespace waste::pipeline
