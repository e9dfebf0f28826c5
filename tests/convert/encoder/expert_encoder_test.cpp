#include "convert/encoder/expert_encoder.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <limits>

#include "kernels/half.hpp"
#include "tests/convert/encoder/weights.hpp"
#include "tests/helpers/catch.hpp"

namespace waste::test {
namespace {

using encoder::ExpertEncoder;
using encoder::Recipe;
using kernels::ExpertFormat;

struct Encoded {
  Encoded(const ExpertFormat& format, const ExpertEncoder& encoder, const Weights& sample, const Weights& weights)
      : codebooks(encoder.fit(sample.view())),
        codes(format.code_bytes(weights.rows, weights.cols)),
        scales(format.scale_bytes(weights.rows, weights.cols)),
        decoded(weights.values.size()) {
    const double reported = encoder.encode(codebooks, weights.view(), codes, scales).relative();
    kernels::dequantise(format, codebooks, {weights.rows, weights.cols, codes.data(), scales.data()}, decoded);
    error = weights.distortion(decoded).relative();
    CHECK(reported == Approx(error).epsilon(1e-3).margin(1e-4));  // it is summed in f32
  }

  bool operator==(const Encoded&) const = default;

  std::vector<float> codebooks;
  std::vector<std::byte> codes;
  std::vector<std::byte> scales;
  std::vector<float> decoded;
  double error = 0;
};

/// Of rows that the fitting did not see.
double gaussian_error(const ExpertFormat& format, Recipe recipe, std::size_t sample_rows) {
  return Encoded(format, ExpertEncoder(format, recipe), Weights(sample_rows, 1024, 1), Weights(100, 1024, 2)).error;
}

TEST_CASE("three bits leave at most 17.3% error on Gaussian rows as nibble, and 16.8% as vq3r") {
  CHECK(gaussian_error(ExpertFormat::nibble(3), Recipe::beam, 256) < 0.173);
  CHECK(gaussian_error(ExpertFormat::vq(3), Recipe::beam, 512) < 0.168);
}

TEST_CASE("the greedy recipe has the error of WASTE's") {
  CHECK(gaussian_error(ExpertFormat::vq(3), Recipe::greedy, 1024) == Approx(0.194).margin(0.003));
}

TEST_CASE("each further bit nearly halves the error") {
  const Weights weights(32, 1024, 3);
  double before = 1;
  for (std::size_t bits = 2; bits <= 8; ++bits) {
    const ExpertFormat format = ExpertFormat::nibble(bits);
    const double error = Encoded(format, ExpertEncoder(format), weights, weights).error;
    CAPTURE(bits);
    CHECK(error < 0.6 * before);
    before = error;
  }
}

TEST_CASE("the bytes depend neither on the threads nor on the instruction set") {
  const tbb::global_control allow(tbb::global_control::max_allowed_parallelism, 3);
  const ExpertFormat vq4p{.stages = 4, .entries = 64, .index_bits = 6};
  const ExpertFormat format = GENERATE_COPY(ExpertFormat::nibble(3), ExpertFormat::vq(2), vq4p);
  const Recipe recipe = GENERATE(Recipe::beam, Recipe::greedy);
  const Weights weights(67, 136, 4);
  const auto encode = [&](int threads, kernels::Isa isa) {
    return tbb::task_arena(threads).execute(
        [&] { return Encoded(format, ExpertEncoder(format, recipe, isa), weights, weights); });
  };
  const Encoded expected = encode(1, kernels::Isa::portable);
  for (const kernels::Isa isa : kernels::supported_isas()) CHECK((encode(3, isa) == expected));
  CHECK(std::ranges::all_of(expected.codebooks, [](float value) {
    return kernels::from_half(kernels::to_half(value)) == value && (value == 0 || std::abs(value) >= 0x1p-14F);
  }));
}

TEST_CASE("an outlier beyond the codebooks' reach is not clipped") {
  const ExpertFormat format = ExpertFormat::nibble(6);
  const Weights sample(32, 1024, 5);
  Weights weights(4, 1024, 6);
  weights.values[1500] = 0.4F;  // twenty deviations
  CHECK(Encoded(format, ExpertEncoder(format), sample, weights).decoded[1500] == Approx(0.4).epsilon(0.05));
}

TEST_CASE("rows of zeros, of tiny values and of large ones are encoded") {
  const ExpertFormat format = ExpertFormat::nibble(3);
  const ExpertEncoder encoder(format);
  const Weights sample(16, 512, 7);
  Weights weights(2, 512, 8);
  const float factor = GENERATE(1e-4F, 1e5F);
  for (float& value : weights.values) value *= factor;
  std::fill_n(weights.values.begin(), 512, 0.0F);
  const Encoded encoded(format, encoder, sample, weights);
  CHECK(encoded.error < 0.22);
  CHECK(std::ranges::count(encoded.decoded, 0.0F) >= 512);
}

TEST_CASE("a sample of one vector is enough") {
  const Weights weights(1, 8, 9);
  const ExpertFormat format = GENERATE(ExpertFormat::nibble(2), ExpertFormat::vq(3));
  CHECK(Encoded(format, ExpertEncoder(format), weights, weights).error < 0.01);
}

TEST_CASE("weights and formats that cannot be encoded are refused") {
  Weights weights(2, 64, 10);
  weights.values[70] = GENERATE(std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::infinity(), 1e30F);
  const ExpertFormat format = ExpertFormat::nibble(2);
  const ExpertEncoder encoder(format);
  CHECK_THROWS_WITH(encoder.fit(weights.view()), mentions("not finite"));
  CHECK_THROWS_WITH(Encoded(format, encoder, Weights(2, 64, 11), weights), mentions("not finite"));
  CHECK_THROWS_WITH(ExpertEncoder(ExpertFormat::mxfp4()), mentions("cannot encode"));
}

}  // namespace
}  // namespace waste::test
