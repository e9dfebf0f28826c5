#include <oneapi/tbb/global_control.h>

#include <random>

#include "container/container.hpp"
#include "convert/calibration/sequences.hpp"
#include "convert/compare.hpp"
#include "convert/layout.hpp"
#include "tests/convert/conversion.hpp"
#include "tests/helpers/catch.hpp"

namespace waste::convert {
namespace {

using test::snapshot;

struct Calibrated : test::Conversion {
  explicit Calibrated(const test::FakeCheckpoint& checkpoint) : Conversion(checkpoint) {
    options.recipe = encoder::Recipe::beam;
    options.calibration.source = Calibration::Source::tokens;
    std::mt19937 random(1);
    for (const std::size_t length : {24, 1, 9}) {
      for (Token& token : options.calibration.tokens.emplace_back(length)) token = static_cast<Token>(random() % 50);
    }
  }

  /// False if it finished first.
  bool stop_after_some_steps(std::size_t count) const {
    std::stop_source stop;
    Options stopping = options;
    stopping.stop = stop.get_token();
    stopping.on_progress = [&, reports = std::size_t{0}](Phase phase, std::uint64_t, std::uint64_t) mutable {
      if (phase == Phase::experts && ++reports == 2 * count + 1) stop.request_stop();
    };
    try {
      convert(stopping);
    } catch (const Error& error) {
      REQUIRE(error.code() == ErrorCode::cancelled);
      return true;
    }
    return false;
  }
};

TEST_CASE("a calibrated conversion that is stopped again and again, and reclaims, ends with the same bytes") {
  Calibrated conversion(test::small_k3());
  const auto expected = conversion.expected();
  conversion.options.reclaim = true;
  std::size_t stops = 0;
  while (conversion.stop_after_some_steps(3)) ++stops;
  CHECK(stops > 8);
  CHECK(snapshot(conversion.output) == expected);
}

TEST_CASE("damaged calibrated work is made again with the same bytes, and is within what verify allows") {
  const Calibrated conversion(test::small_kimi_linear());
  const auto expected = conversion.expected();
  conversion.stop_part_way();
  for (const char* file : {"trunk.bin", "codebooks.bin", "experts-L1.bin"}) {
    std::string bytes = test::read_bytes(conversion.output / file);
    for (char& byte : bytes) byte = byte == 0 ? '\0' : '\x7F';  // the gaps between tensors are never written
    test::write_bytes(conversion.output / file, bytes);
  }
  const Report report = conversion.run();
  CHECK(report.resumed);
  CHECK(snapshot(conversion.output) == expected);
  const Comparison comparison = compare(container::Container(conversion.output), {conversion.options.source, 1});
  CHECK(comparison.mismatches == 0);
  CHECK(comparison.expert_error == Approx(report.expert_error).epsilon(1e-3));
  CHECK(comparison.trunk_error == Approx(report.trunk_error).epsilon(1e-3));
}

TEST_CASE("calibrated bytes depend on the text, but not on the threads, the size of the steps or bands") {
  Calibrated conversion(test::small_granite());
  const auto expected = conversion.expected();
  const tbb::global_control more_than_the_cores(tbb::global_control::max_allowed_parallelism, 5);
  conversion.options.threads = 5;
  conversion.options.step_weights = 1 << 20;
  CHECK(conversion.expected() == expected);
  conversion.options.step_weights = 1000;
  conversion.options.expert_memory_bytes = 1;
  CHECK(conversion.expected() == expected);

  conversion.stop_part_way();
  conversion.options.calibration.tokens[0][0] += 1;
  CHECK_THROWS_WITH(conversion.run(), mentions("it was begun with") && mentions("calibrated on a text"));
  CHECK(conversion.expected().at("experts-L1.bin") != expected.at("experts-L1.bin"));
}

TEST_CASE("vq experts get feedback but no rotation, and stay in WASTE's version") {
  Calibrated conversion(test::small_kimi_linear());
  conversion.options.format = kernels::ExpertFormat::vq(2);
  const Product product = conversion.run().product;
  CHECK(product.calibration_tokens == 34);
  const container::Container made(conversion.output);
  CHECK(made.manifest().format_version() == 0);
  CHECK(test::read_bytes(conversion.output / "manifest.json").find("hadamard") == std::string::npos);
}

TEST_CASE("the tokens that are carried through K3 take a bounded share of memory", "[conformance]") {
  const Json config = read_json_file(test::conformance_dir() / ".." / "configs" / "kimi-k3.json", mib);
  const ModelDescription model = describe_model(config, "config");
  const std::size_t tokens = calibration_capacity(model.spec, model.inventory);
  CHECK(tokens > 3000);
  CHECK(tokens * model.inventory.scratch.stream_width * sizeof(float) < gib);
}

}  // namespace
}  // namespace waste::convert
