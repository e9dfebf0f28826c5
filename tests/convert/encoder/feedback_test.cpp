#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "convert/encoder/error_limits.hpp"
#include "convert/encoder/expert_encoder.hpp"
#include "convert/encoder/fitting.hpp"
#include "convert/encoder/metric.hpp"
#include "convert/encoder/trunk_encoder.hpp"
#include "kernels/rotation/rotation.hpp"
#include "kernels/trunk/trunk_kernels.hpp"
#include "tests/convert/encoder/weights.hpp"
#include "tests/helpers/catch.hpp"

namespace waste::test {
namespace {

constexpr std::size_t input_width = 136;

/// Inputs that mostly lie in a few directions, as a trained model's do.
Weights related_inputs(std::size_t count, unsigned seed) {
  const Weights directions(12, input_width, 7);
  const Weights amounts(count, directions.rows, seed + 100);
  Weights inputs(count, input_width, seed);
  for (float& value : inputs.values) value /= 50;
  encoder::add_product(amounts.view(), directions.view(), {inputs.values.data(), count, input_width, input_width});
  return inputs;
}

encoder::Metric metric_of(const Weights& inputs, bool rotated = false) {
  encoder::Covariance covariance(inputs.cols, rotated);
  covariance.add(inputs.view());
  covariance.shrink(0);
  return std::move(covariance).factorise();
}

/// Σ ‖(W − Ŵ) x‖² over inputs that no metric has seen.
double product_error(const Weights& weights, const std::vector<float>& decoded) {
  const Weights unseen = related_inputs(64, 9);
  encoder::Floats errors(input_width, weights.rows);
  for (std::size_t i = 0; i < decoded.size(); ++i)
    errors[i % input_width][i / input_width] = weights.values[i] - decoded[i];
  const encoder::Floats products(unseen.rows, weights.rows);
  encoder::add_product(unseen.view(), errors, products);
  double sum = 0;
  for (std::size_t row = 0; row < products.count; ++row) {
    for (const double product : products[row]) sum += product * product;
  }
  return sum;
}

TEST_CASE("a metric's factor gives back the covariance, rotated or not") {
  const bool rotated = GENERATE(false, true);
  Weights inputs = related_inputs(20000, 1);
  const encoder::Metric metric = metric_of(inputs, rotated);
  for (std::size_t at = 0; at < inputs.values.size() && rotated; at += input_width) {
    kernels::rotation_kernel(kernels::Isa::portable)({&inputs.values[at], input_width}, &inputs.values[at]);
  }
  const encoder::Floats sums(input_width, input_width);
  encoder::add_gram(1, inputs.view(), sums);
  double mean = 0;
  for (std::size_t i = 0; i < input_width; ++i) mean += sums[i][i] / input_width;
  const encoder::Floats& factor = metric.panels.at(0);
  double worst = 0;
  for (std::size_t i = 0; i < input_width; ++i) {
    for (std::size_t j = i; j < input_width; ++j) {
      double product = 0;
      for (std::size_t k = 0; k < input_width; ++k) product += factor[i][k] * factor[j][k];
      worst = std::max({worst, std::abs(product - sums[i][j] / mean), j > i ? std::abs(factor[i][j]) * 1e6 : 0});
    }
  }
  CHECK(worst < 0.01);  // the prior has a share of 0.3%
}

/// Encodes as 3-bit experts or as a 4-bit trunk, and checks the error that is reported.
class RoundTrip {
 public:
  explicit RoundTrip(bool is_expert) : is_expert_(is_expert) {
    format_.rotated = true;  // which Gaussian rows are as good as
    if (is_expert) codebooks_ = encoder::ExpertEncoder(format_).fit(Weights(480, input_width, 2).view());
  }

  std::vector<float> decoded(const Weights& weights, const encoder::Metric* metric) const {
    const std::size_t rows = weights.rows;
    const kernels::RowFormat row{kernels::TrunkFormat::q4g, input_width};
    std::vector<std::byte> codes(is_expert_ ? format_.code_bytes(rows, input_width) : rows * row.code_bytes());
    std::vector<std::byte> scales(is_expert_ ? format_.scale_bytes(rows, input_width) : rows * row.scale_bytes());
    std::vector<float> values(weights.values.size());
    encoder::Distortion reported;
    if (is_expert_) {
      reported = encoder::ExpertEncoder(format_).encode(codebooks_, weights.view(), codes, scales, metric);
      kernels::dequantise(format_, codebooks_, {rows, input_width, codes.data(), scales.data()}, values);
    } else {
      reported = encoder::quantise_rows(row, weights.view(), codes, scales, metric);
      kernels::trunk_kernels(kernels::Isa::portable)
          .dequantise({row, rows, codes.data(), scales.data()}, {values.data(), rows, input_width, input_width});
    }
    CHECK(reported.relative() == Approx(weights.distortion(values).relative()).epsilon(1e-3));
    CHECK(reported.is_within(is_expert_ ? encoder::error_limit(format_) : encoder::error_limit(row.format)));
    return values;
  }

 private:
  bool is_expert_;
  kernels::ExpertFormat format_ = kernels::ExpertFormat::nibble(3);
  std::vector<float> codebooks_;
};

TEST_CASE("feedback cuts the error of products with unseen inputs, and few samples or none do no harm") {
  const Weights weights(100, input_width, 1);
  const RoundTrip trip(GENERATE(true, false));
  const double plain = product_error(weights, trip.decoded(weights, nullptr));
  const auto ratio_with = [&](const Weights& inputs) {
    const encoder::Metric metric = metric_of(inputs);
    return product_error(weights, trip.decoded(weights, &metric)) / plain;
  };
  // With inputs in 12 directions, later columns can make up for all errors but those of the last two blocks. Twice
  // their share allows for the prior, and for the larger targets that those blocks get.
  constexpr double bound = 2.0 * 16 / input_width;
  Weights inputs = related_inputs(1000, 1);
  CHECK(ratio_with(inputs) < bound);
  // As a model's first token is, once rotated. It adds one direction, and must not drown the others.
  const auto make_massive = [](Weights& samples, std::size_t row) {
    for (std::size_t col = 0; col < input_width; ++col) {
      samples.values[row * input_width + col] = 1e9F * kernels::rotation_signs[col % kernels::rotation_block];
    }
  };
  make_massive(inputs, 0);
  CHECK(ratio_with(inputs) < bound);
  CHECK(ratio_with(related_inputs(8, 1)) < 1);

  // Unrelated to the real inputs. The tenth is the scatter of 100 rows' errors in 12 directions, and the stretch.
  Weights useless(3, input_width, 1);
  CHECK(ratio_with(useless) < 1.1);
  useless.values[0] = std::numeric_limits<float>::quiet_NaN();
  CHECK(ratio_with(useless) < 1.1);
  make_massive(useless, 1);
  CHECK(ratio_with(useless) < 1.1);
  CHECK(ratio_with(Weights(0, input_width, 1)) < 1.1);
}

TEST_CASE("without rotation, a column with massive inputs is kept nearer than the rest of its vector") {
  const Weights weights(100, input_width, 1);
  const RoundTrip trip(true);
  Weights inputs(1000, input_width, 2);
  inputs.values[0] = 1e9;
  const encoder::Metric metric = metric_of(inputs);
  const auto first_column_error = [&](const std::vector<float>& decoded) {
    double sum = 0;
    for (std::size_t at = 0; at < decoded.size(); at += input_width)
      sum += std::pow(decoded[at] - weights.values[at], 2);
    return sum;
  };
  CHECK(first_column_error(trip.decoded(weights, &metric)) < 0.5 * first_column_error(trip.decoded(weights, nullptr)));
}

TEST_CASE("an important matrix is searched harder, with the same codes on every instruction set") {
  const Weights weights(48, input_width, 3);
  const kernels::ExpertFormat format = kernels::ExpertFormat::nibble(3);
  const std::vector<float> books = encoder::crosses(format.stages);
  const auto residuals = [&](std::size_t beam, kernels::Isa isa) {
    std::vector<std::uint8_t> indices(weights.values.size() / encoder::vec_dim * format.stages);
    std::vector<float> left(weights.values.size());
    encoder::search({{books, format.entries}, beam, weights.values, indices, left}, isa);
    return left;
  };
  for (const kernels::Isa isa : kernels::supported_isas()) {
    for (const std::size_t beam : {18, 32}) CHECK((residuals(beam, isa) == residuals(beam, kernels::Isa::portable)));
  }

  const encoder::ExpertEncoder experts(format);
  const std::vector<float> fitted = experts.fit(weights.view());
  const encoder::Metric metric = metric_of(Weights(4000, input_width, 4));
  const auto error = [&](double importance) {
    std::vector<std::byte> codes(format.code_bytes(weights.rows, weights.cols));
    std::vector<std::byte> scales(format.scale_bytes(weights.rows, weights.cols));
    return experts.encode(fitted, weights.view(), codes, scales, &metric, importance).squared_error;
  };
  CHECK(error(1) < 0.99 * error(0));
  CHECK(error(10) < 0.99 * error(1));
}

TEST_CASE("feedback does not shrink the products with inputs unlike its samples") {
  const Weights weights(400, input_width, 1);
  const bool is_expert = GENERATE(true, false);
  const encoder::Metric metric = metric_of(related_inputs(1000, 1));
  const std::vector<float> decoded = RoundTrip(is_expert).decoded(weights, &metric);
  const double along = std::inner_product(decoded.begin(), decoded.end(), weights.values.begin(), 0.0);
  // The nearest codes fall short by 3% and 0.8%.
  CHECK(along / weights.distortion(decoded).squared_norm == Approx(1).margin(is_expert ? 0.008 : 0.003));
}

}  // namespace
}  // namespace waste::test
