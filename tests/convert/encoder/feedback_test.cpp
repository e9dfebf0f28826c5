#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "convert/encoder/error_limits.hpp"
#include "convert/encoder/expert_encoder.hpp"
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
  encoder::Covariance covariance(inputs.cols);
  covariance.add(inputs.view());
  covariance.shrink();
  return std::move(covariance).factorise(rotated);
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

TEST_CASE("feedback cuts the error of products with unseen inputs, and few samples or none do no harm") {
  const Weights weights(100, input_width, 1);
  const auto format = kernels::ExpertFormat::nibble(3);
  const encoder::ExpertEncoder experts(format);
  const std::vector<float> codebooks = experts.fit(Weights(200, input_width, 2).view());
  const bool is_expert = GENERATE(true, false);
  const kernels::RowFormat row{kernels::TrunkFormat::q4g, input_width};
  const auto error_with = [&](const encoder::Metric* metric) {
    std::vector<std::byte> codes(is_expert ? format.code_bytes(100, input_width) : 100 * row.code_bytes());
    std::vector<std::byte> scales(is_expert ? format.scale_bytes(100, input_width) : 100 * row.scale_bytes());
    std::vector<float> decoded(weights.values.size());
    encoder::Distortion reported;
    if (is_expert) {
      reported = experts.encode(codebooks, weights.view(), codes, scales, metric);
      kernels::dequantise(format, codebooks, {100, input_width, codes.data(), scales.data()}, decoded);
    } else {
      reported = encoder::quantise_rows(row, weights.view(), codes, scales, metric);
      kernels::trunk_kernels(kernels::Isa::portable)
          .dequantise({row, 100, codes.data(), scales.data()}, {decoded.data(), 100, input_width, input_width});
    }
    CHECK(reported.relative() == Approx(weights.distortion(decoded).relative()).epsilon(1e-3));
    CHECK(reported.is_within(is_expert ? encoder::error_limit(format) : encoder::error_limit(row.format)));
    return product_error(weights, decoded);
  };
  const double plain = error_with(nullptr);
  const auto ratio_with = [&](const Weights& inputs) {
    const encoder::Metric metric = metric_of(inputs);
    return error_with(&metric) / plain;
  };
  CHECK(ratio_with(related_inputs(1000, 1)) < 0.35);
  CHECK(ratio_with(related_inputs(8, 1)) < 1);

  Weights useless(3, input_width, 1);  // unrelated to the real inputs
  CHECK(ratio_with(useless) < 1.1);
  useless.values[0] = std::numeric_limits<float>::quiet_NaN();
  CHECK(ratio_with(useless) < 1.1);
  useless.values[input_width] = 1e9;  // then only its own product matters, but the weights stay within their limit
  CHECK(std::isfinite(ratio_with(useless)));
  CHECK(ratio_with(Weights(0, input_width, 1)) < 1.1);
}

}  // namespace
}  // namespace waste::test
