#include "convert/encoder/expert_feedback.hpp"

#include <algorithm>
#include <cmath>

#include "convert/encoder/error_limits.hpp"
#include "convert/encoder/feedback.hpp"
#include "convert/encoder/half_scale.hpp"
#include "kernels/float_kernels.hpp"

namespace waste::encoder {

namespace {

static_assert(feedback_block == vec_dim);

/// Fitted codebooks shorten a vector by their relative squared error, which is this on Gaussian rows.
float stretch_for(const kernels::ExpertFormat& format) {
  return static_cast<float>(1 + 0.105 * std::pow(3.6, 2 - exact_bits(format)));
}

}  // namespace

FeedbackSearch::FeedbackSearch(const kernels::ExpertFormat& format, std::span<const float> codebooks,
                               const Metric& metric, std::size_t beam, kernels::Isa isa)
    : format_(format), codebooks_(codebooks), metric_(metric), beam_(beam), isa_(isa) {
  const std::size_t entries = codebooks.size() / vec_dim;
  std::vector<float> seen(codebooks.size());
  for (const Floats& panel : metric.panels) {
    for (std::size_t at = 0; at < panel.width; at += vec_dim) {
      std::ranges::fill(seen, 0.0F);
      add_product({codebooks.data(), entries, vec_dim, vec_dim}, panel.rows(at, vec_dim).columns(at, vec_dim),
                  {seen.data(), entries, vec_dim, vec_dim});
      books_.emplace_back(seen, format.entries);
    }
    for (std::size_t column = 0; column < panel.count && !format.rotated; ++column) {
      const std::span<const float> factors = panel[column].first(column + 1);
      input_squares_.push_back(kernels::float_kernels(isa).dot(factors, factors));
    }
  }
}

/// The root mean square, or more where vectors beyond the codebooks' reach would cost more than a coarser step.
float FeedbackSearch::divisor_for(std::span<const float> row) const {
  constexpr double reach = 4.5;
  constexpr double step = 1.1;
  std::vector<float> squares(row.size() / vec_dim);
  double sum = 0;
  for (std::size_t at = 0; at < squares.size(); ++at) {
    for (const float weight : row.subspan(at * vec_dim, vec_dim)) squares[at] += weight * weight;
    sum += squares[at];
  }
  const double rms = storable_scale(std::sqrt(sum / static_cast<double>(row.size())));
  std::erase_if(squares, [&](float square) { return square <= reach * reach * rms * rms; });
  const double unit_error = 2 * std::exp2(-2.0 * static_cast<double>(format_.bits_per_weight()));
  const auto cost = [&](double divisor) {
    double error = unit_error * static_cast<double>(row.size()) * divisor * divisor;
    for (const float square : squares) error += std::pow(std::max(0.0, std::sqrt(square) - reach * divisor), 2);
    return error;
  };
  double divisor = rms;
  while (cost(step * divisor) < cost(divisor)) divisor *= step;
  return static_cast<float>(divisor);
}

/// A column with massive inputs may have weights beyond the codebooks' reach, and nothing else can make up for those.
/// The error of a smaller weight is only noise, which must not sway the whole row.
double FeedbackSearch::gain_for(std::span<const float> row, std::span<const float> chosen) const {
  constexpr float large_weight = 3;
  double wanted = 0;
  double reached = 0;
  for (std::size_t column = 0; column < input_squares_.size(); ++column) {
    const double weighted = double{input_squares_[column]} * row[column];
    wanted += weighted * row[column];
    reached += weighted * (std::abs(row[column]) > large_weight ? chosen : row)[column];
  }
  return reached > 0 ? std::clamp(wanted / reached, 0.5, 2.0) : 1;
}

void FeedbackSearch::encode(kernels::ConstRows weights, std::span<std::uint8_t> indices, std::span<float> scales,
                            std::span<Distortion> distortions) const {
  const kernels::FloatKernels& floats = kernels::float_kernels(isa_);
  const std::size_t stages = format_.stages;
  const float stretch = stretch_for(format_);
  const Floats normalised(weights.count, weights.width);
  const Floats chosen(weights.count, weights.width);
  for (std::size_t row = 0; row < weights.count; ++row) {
    scales[row] = divisor_for(weights[row]);
    floats.scale(scales[row] > 0 ? 1 / scales[row] : 0, weights[row], normalised[row]);
  }

  std::vector<std::uint8_t> found(weights.count * stages);
  std::vector<float> residuals(weights.count * vec_dim);
  choose_with_feedback(metric_, normalised, chosen, [&](const BlockChoice& block) {
    const std::size_t position = block.first_column / vec_dim;
    search({books_[position], beam_, block.targets, found, residuals}, isa_);
    for (std::size_t row = 0; row < weights.count; ++row) {
      std::uint8_t* cell = &indices[(row * books_.size() + position) * stages];
      Vector sum{};
      for (std::size_t stage = 0; stage < stages; ++stage) {
        cell[stage] = found[row * stages + stage];
        sum += *reinterpret_cast<const Vector*>(&codebooks_[(stage * format_.entries + cell[stage]) * vec_dim]);
      }
      vector_at(block.chosen[row], 0) = sum * stretch;
    }
  });

  for (std::size_t row = 0; row < weights.count; ++row) {
    scales[row] = storable_scale(double{scales[row]} * stretch * gain_for(normalised[row], chosen[row]));
    floats.scale(-scales[row] / stretch, chosen[row], chosen[row]);
    floats.add_scaled(1, weights[row], chosen[row]);
    distortions[row] = {floats.dot(chosen[row], chosen[row]), floats.dot(weights[row], weights[row])};
  }
}

}  // namespace waste::encoder
