#include "convert/encoder/metric.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <Eigen/Cholesky>
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "kernels/float_kernels.hpp"
#include "kernels/rotation/rotation.hpp"
#include "support/sizes.hpp"

namespace waste::encoder {
namespace {

constexpr std::size_t widest_panel = 4096;
constexpr std::size_t samples_at_once = 256;
constexpr double prior_samples_per_column = 0.5;
/// A column's own mean square is trusted half at this many samples, and never wholly.
constexpr double samples_for_a_variance = 64;
constexpr double least_share_of_typical = 0.25;
/// Times the median. A model's first token can be thousands of times longer, and its error matters in proportion.
constexpr float longest_sample = 32;
/// Of the trace. It keeps the condition number within what a factorisation in f32 can take.
constexpr float damping = 2e-6F;

kernels::Isa best_isa() { return kernels::supported_isas().back(); }

auto as_eigen(kernels::Rows rows) {
  using RowMajor = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  return Eigen::Map<RowMajor, 0, Eigen::OuterStride<>>(rows.data, static_cast<Eigen::Index>(rows.count),
                                                       static_cast<Eigen::Index>(rows.width),
                                                       Eigen::OuterStride<>(static_cast<Eigen::Index>(rows.stride)));
}

/// Replaces the upper triangle by U, where UᵀU was the matrix. Eigen works a band at a time, so that the updates
/// between bands, which are nearly all of the work, have every core and the processor's widest vectors.
bool factorise_upper(kernels::Rows square) {
  constexpr std::size_t band = 64;
  constexpr std::size_t columns_per_task = 256;
  while (square.count > 0) {
    const std::size_t size = std::min(band, square.count);
    const std::size_t rest = square.count - size;
    auto corner = as_eigen(square.rows(0, size).columns(0, size));
    const Eigen::LLT<Eigen::MatrixXf> cholesky(corner.transpose());
    if (cholesky.info() != Eigen::Success || !cholesky.matrixLLT().diagonal().allFinite()) return false;
    corner = cholesky.matrixU();
    if (rest == 0) break;
    const Floats inverse(size, size);
    as_eigen(inverse) = cholesky.matrixL().solve(Eigen::MatrixXf::Identity(corner.rows(), corner.cols()));
    const kernels::Rows beside = square.rows(0, size).columns(size, rest);
    tbb::parallel_for(std::size_t{0}, rest, columns_per_task, [&](std::size_t first) {
      const kernels::Rows part = beside.columns(first, std::min(columns_per_task, rest - first));
      const Floats solved(size, part.width);
      add_product(inverse, part, solved);
      for (std::size_t row = 0; row < size; ++row) std::ranges::copy(solved[row], part[row].begin());
    });
    square = square.rows(size, rest).columns(size, rest);
    add_gram(-1, beside, square);
  }
  return true;
}

void scale_upper(float factor, kernels::Rows square) {
  const kernels::FloatKernels& floats = kernels::float_kernels(best_isa());
  for (std::size_t row = 0; row < square.count; ++row) {
    floats.scale(factor, square[row].subspan(row), square[row].subspan(row));
  }
}

/// The lower one. `values` is not empty.
float median_of(std::vector<float> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

/// A mean that a few massive values do not sway.
double typical_of(const std::vector<float>& values) {
  const float median = median_of(values);
  const float most = median > 0 ? 20 * median : std::ranges::max(values);
  double sum = 0;
  for (const float value : values) sum += std::min(value, most);
  return sum > 0 ? sum / static_cast<double>(values.size()) : 1;
}

}  // namespace

std::size_t panel_width(std::size_t width) {
  return std::min<std::size_t>(width,
                               round_up(divide_up(width, divide_up(width, widest_panel)), kernels::rotation_block));
}

Covariance::Covariance(std::size_t width, bool rotated) : width_(width), rotated_(rotated), squares_(width) {
  const std::size_t panel = panel_width(width);
  for (std::size_t first = 0; first < width; first += panel) {
    panels_.emplace_back(std::min(panel, width - first), std::min(panel, width - first));
  }
}

void Covariance::add(std::span<const Sample> samples) {
  const kernels::FloatKernels& floats = kernels::float_kernels(best_isa());
  std::vector<Sample> finite;
  std::vector<float> lengths;
  for (const Sample& sample : samples) {
    const float square = floats.dot({sample.values, width_}, {sample.values, width_});
    if (!(square * sample.weight * sample.weight < 1e30F)) continue;
    finite.push_back(sample);
    lengths.push_back(std::sqrt(square));
  }
  if (finite.empty()) return;
  const float longest = longest_sample * median_of(lengths);

  const Floats weighted(std::min(samples_at_once, finite.size()), width_);
  for (std::size_t done = 0; done < finite.size(); done += weighted.count) {
    const std::size_t count = std::min(weighted.count, finite.size() - done);
    for (std::size_t i = 0; i < count; ++i) {
      const Sample& sample = finite[done + i];
      const float length = lengths[done + i];
      const std::span<float> row = weighted[i];
      floats.scale(sample.weight * (longest > 0 && length > longest ? longest / length : 1), {sample.values, width_},
                   row);
      Eigen::Map<Eigen::RowVectorXf>(squares_.data(), std::ssize(squares_)) +=
          as_eigen(weighted.rows(i, 1)).cwiseAbs2();
      if (sample.emphasis != 1) floats.scale(sample.emphasis, row, row);
      if (rotated_) kernels::rotation_kernel(best_isa())(row, row.data());
      const double square = double{sample.weight} * sample.weight;
      squared_weights_ += square;
      fourth_powers_ += square * square;
    }
    std::size_t first = 0;
    for (const Floats& panel : panels_) {
      add_gram(1, weighted.rows(0, count).columns(first, panel.width), panel);
      first += panel.width;
    }
  }
}

void Covariance::add(kernels::ConstRows samples, float emphasis_of_first) {
  std::vector<Sample> rows(samples.count);
  for (std::size_t row = 0; row < rows.size(); ++row)
    rows[row] = {samples[row].data(), 1, row == 0 ? emphasis_of_first : 1};
  add(rows);
}

double Covariance::effective_samples() const {
  return squared_weights_ > 1e-30 ? squared_weights_ * squared_weights_ / fourth_powers_ : 0;
}

void Covariance::add_unrelated(std::span<const float> squares) {
  for (const Floats& panel : panels_) {
    for (std::size_t row = 0; row < panel.count; ++row) {
      const std::size_t first = row / kernels::rotation_block * kernels::rotation_block;
      std::array<float, kernels::rotation_block> values{};
      const auto block = std::span(values).first(std::min(values.size(), panel.width - first));
      block[row - first] = 1;
      if (rotated_) kernels::undo_rotation(block);
      for (std::size_t i = 0; i < block.size(); ++i) block[i] *= squares[first + i];
      if (rotated_) kernels::rotation_kernel(best_isa())(block, block.data());
      for (std::size_t i = 0; i < block.size(); ++i) panel[row][first + i] += block[i];
    }
    squares = squares.subspan(panel.width);
  }
}

float Covariance::make_room_for_prior(double doubt) {
  const double prior_samples = prior_samples_per_column * static_cast<double>(panels_[0].width);
  const double share = doubt + (1 - doubt) * prior_samples / (prior_samples + effective_samples());
  const double factor = effective_samples() > 0 ? (1 - share) / squared_weights_ : 0;
  for (const Floats& panel : panels_) scale_upper(static_cast<float>(factor), panel);
  return static_cast<float>(share);
}

void Covariance::shrink(double doubt) {
  const double samples = effective_samples();
  std::vector<float> squares = squares_;
  for (float& square : squares) square = samples > 0 ? static_cast<float>(square / squared_weights_) : 0;
  const double typical = typical_of(squares);
  const double evened = std::max(least_share_of_typical, samples_for_a_variance / (samples_for_a_variance + samples));
  const float share = make_room_for_prior(doubt);
  for (float& square : squares) square = static_cast<float>(share * (evened * typical + (1 - evened) * square));
  add_unrelated(squares);
}

void Covariance::shrink_towards(const Covariance& prior, double doubt) {
  const kernels::FloatKernels& floats = kernels::float_kernels(best_isa());
  const float share = make_room_for_prior(doubt);
  for (std::size_t panel = 0; panel < panels_.size(); ++panel) {
    for (std::size_t row = 0; row < panels_[panel].count; ++row) {
      floats.add_scaled(share, prior.panels_[panel][row].subspan(row), panels_[panel][row].subspan(row));
    }
  }
}

Metric Covariance::factorise() && {
  double mean = 0;
  for (const Floats& panel : panels_) {
    for (std::size_t i = 0; i < panel.count; ++i) mean += panel[i][i] / static_cast<double>(width_);
  }
  for (Floats& panel : panels_) {
    scale_upper(static_cast<float>(1 / mean), panel);
    float trace = 0;
    for (std::size_t i = 0; i < panel.count; ++i) trace += panel[i][i];
    for (std::size_t i = 0; i < panel.count; ++i) panel[i][i] += damping * trace;
    if (factorise_upper(panel)) {
      move_to_lower(panel);
      continue;
    }
    panel = Floats(panel.count, panel.width);
    for (std::size_t i = 0; i < panel.count; ++i) panel[i][i] = 1;
  }
  return {std::move(panels_)};
}

}  // namespace waste::encoder
