#include <algorithm>
#include <atomic>
#include <cstring>
#include <random>

#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"
#include "tests/helpers/tiny_models.hpp"
#include "waste/error.hpp"
#include "waste/pipeline.hpp"

namespace waste {
namespace {

/// Two banks of eight MXFP4 experts, 32 by 32, in files.
struct HostModel {
  static constexpr std::size_t record_bytes = 4096;

  HostModel() {
    experts.layout = {.width = 32,
                      .intermediate = 32,
                      .record_bytes = record_bytes,
                      .code_offsets = {0, 512, 1024},
                      .scale_offsets = {2048, 2080, 2112}};
    experts.top_k = 2;
    std::minstd_rand random(1);
    for (const char* name : {"first.bin", "second.bin"}) {
      std::string& bytes = contents.emplace_back(8 * record_bytes, char{123});
      for (std::size_t at = 0; at < bytes.size(); ++at) {
        if (at % record_bytes < 2048) bytes[at] = static_cast<char>(random() >> 8);
      }
      test::write_bytes(directory / name, bytes);
      experts.banks.push_back({.experts = 8, .files = {directory / name}});
    }
  }

  void use_own_reader() {
    experts.read = [this](std::size_t bank, std::size_t expert, std::span<std::byte> record) {
      if (offline) throw std::range_error("the store is offline");
      std::memcpy(record.data(), &contents[bank][expert * record_bytes], record.size());
    };
  }

  test::TempDir directory;
  std::vector<std::string> contents;
  std::atomic<bool> offline = false;
  ExpertSet experts;
};

constexpr std::array<std::uint32_t, 2> chosen{3, 1};

/// One token through two banks, in place.
std::vector<float> run_token(ExpertPipeline& pipeline, ExpertLayer layer = {}, std::size_t width = 32) {
  const std::array weights{0.5F, 0.25F};
  std::vector<float> hidden(width, 0.5F);
  layer.ids = layer.ids.empty() ? chosen : layer.ids;
  layer.weights = weights;
  layer.input = layer.output = hidden;
  pipeline.begin_step(1, StepKind::decode);
  for (layer.bank = 0; layer.bank < 2; ++layer.bank) pipeline.forward(layer);
  return hidden;
}

template <class Body>
void check_error(ErrorCode code, const std::string& text, const Body& body) {
  try {
    body();
    FAIL("no error about " << text);
  } catch (const Error& error) {
    CHECK(error.code() == code);
    CHECK_THAT(error.what(), mentions(text));
  }
}

TEST_CASE("files and a host's own reader give the same output") {
  HostModel model;
  ExpertPipeline from_files(model.experts);
  const std::vector<float> expected = run_token(from_files);
  CHECK(expected != std::vector<float>(32));

  model.use_own_reader();
  ExpertPipeline own(model.experts, {.pipeline = {.threads = 1, .cache_bytes = 0}});
  CHECK(run_token(own) == expected);
  const PipelineStats stats = own.stats();
  CHECK(stats.io_backend == "threads");
  CHECK(stats.threads == 1);
  CHECK(stats.experts_missed == 4);
  CHECK(stats.cache_bytes == 2 * HostModel::record_bytes);
  CHECK(stats.stages.at(3).name == "matvec");

  model.offline = true;
  CHECK_THROWS_AS(run_token(own), std::range_error);
  model.offline = false;
  CHECK(run_token(own) == expected);
}

TEST_CASE("a container's experts run, and are checked") {
  const test::TinyModel model(test::tiny_kimi_linear);
  const ExpertSet experts = container_experts(model.path(), true);
  CHECK(experts.gate_beta == 0);
  const std::size_t width = experts.layout.width;
  ExpertPipeline sound(experts);
  CHECK(run_token(sound, {}, width) != std::vector<float>(width));

  const auto bank = experts.banks[1].files[0];
  std::string bytes = test::read_bytes(bank);
  bytes[experts.banks[1].stride_bytes + experts.layout.code_offsets[0]] ^= 1;
  test::write_bytes(bank, bytes);
  ExpertPipeline damaged(experts);
  check_error(ErrorCode::bad_file, bank.filename().string(), [&] { run_token(damaged, {}, width); });
}

TEST_CASE("a container's experts come with its routing width, activation and layer numbers") {
  const ExpertSet experts = container_experts(test::TinyModel(test::tiny_k3).path());
  CHECK(experts.top_k == 4);
  CHECK(experts.gate_beta == 4);
  CHECK(experts.up_beta == 25);
  CHECK(experts.banks.at(0).layer == 1);
}

TEST_CASE("hints and a host's predictor are prefetched") {
  const HostModel model;
  ExpertPipeline pipeline(model.experts, {.pipeline = {.io_depth = 4, .prefetch_width = 2}});
  ExpertLayer layer;
  if (GENERATE(false, true)) {
    layer.hints = chosen;
  } else {
    layer.predict = [](std::size_t, std::size_t, std::span<std::uint32_t> ids) {
      std::ranges::copy(chosen, ids.begin());
    };
  }
  int pauses = 0;
  layer.meanwhile = [&] { ++pauses; };
  run_token(pipeline, layer);
  CHECK(pauses == 2);
  CHECK(pipeline.stats().experts_prefetched == 2);
  CHECK(pipeline.stats().prediction_precision == std::vector{1.0});
}

TEST_CASE("the trace is written when the pipeline closes") {
  const HostModel model;
  {
    ExpertPipeline pipeline(model.experts, {.pipeline = {.trace_file = model.directory / "trace.json"}});
    run_token(pipeline);
  }
  CHECK_THAT(test::read_bytes(model.directory / "trace.json"), mentions(R"("name":"merge")"));
}

TEST_CASE("every failure is an Error with its code") {
  HostModel model;
  const auto opening = [&](ExpertPipelineOptions options) {
    return [&model, options = std::move(options)] { const ExpertPipeline pipeline(model.experts, options); };
  };
  check_error(ErrorCode::out_of_memory, "floor", opening({.budget_bytes = 1000}));
  check_error(ErrorCode::invalid_argument, "I/O depth", opening({.pipeline = {.io_depth = 0}}));
  check_error(ErrorCode::io, "absent", opening({.pipeline = {.trace_file = model.directory / "absent/trace.json"}}));

  ExpertPipeline pipeline(model.experts);
  const std::array<std::uint32_t, 2> repeated{3, 3};
  check_error(ErrorCode::invalid_argument, "twice", [&] { run_token(pipeline, {.ids = repeated}); });
  check_error(ErrorCode::invalid_argument, "32 values", [&] { run_token(pipeline, {}, 31); });
  std::stop_source stop;
  stop.request_stop();
  check_error(ErrorCode::cancelled, "cancelled", [&] { run_token(pipeline, {.stop = stop.get_token()}); });

  std::filesystem::resize_file(model.directory / "second.bin", 5000);
  check_error(ErrorCode::bad_file, "second.bin", [&] { run_token(pipeline); });
  check_error(ErrorCode::bad_file, "second.bin", opening({}));
  std::filesystem::remove(model.directory / "first.bin");
  check_error(ErrorCode::io, "first.bin", opening({}));
  model.experts.layout.encoding = ExpertLayout::Encoding::nibble;
  check_error(ErrorCode::invalid_argument, "the expert layout", opening({}));
}

}  // namespace
}  // namespace waste
