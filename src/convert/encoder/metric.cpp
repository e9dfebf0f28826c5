#include "convert/encoder/metric.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <Eigen/Cholesky>
#include <algorithm>
#include <numeric>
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
    const kernels::Rows beside = square.rows(0, size).columns(size, rest);
    tbb::parallel_for(std::size_t{0}, rest, columns_per_task, [&](std::size_t first) {
      auto part = as_eigen(beside.columns(first, std::min(columns_per_task, rest - first)));
      cholesky.matrixL().solveInPlace(part);
    });
    square = square.rows(size, rest).columns(size, rest);
    add_gram(-1, beside, square);
  }
  return true;
}

void rotate_both_sides(kernels::Rows square) {
  const kernels::Rotation rotate = kernels::rotation_kernel(best_isa());
  for (const Transposition how : {Transposition::mirror_upper, Transposition::whole}) {
    transpose(square, how);
    tbb::parallel_for(std::size_t{0}, square.count, [&](std::size_t row) { rotate(square[row], square[row].data()); });
  }
}

void scale_upper(float factor, kernels::Rows square) {
  const kernels::FloatKernels& floats = kernels::float_kernels(best_isa());
  for (std::size_t row = 0; row < square.count; ++row) {
    floats.scale(factor, square[row].subspan(row), square[row].subspan(row));
  }
}

/// A mean that a few massive values do not sway.
double typical_of(std::vector<float> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  const float most = *middle > 0 ? 20 * *middle : std::ranges::max(values);
  double sum = 0;
  for (const float value : values) sum += std::min(value, most);
  return sum > 0 ? sum / static_cast<double>(values.size()) : 1;
}

}  // namespace

std::size_t panel_width(std::size_t width) {
  return std::min<std::size_t>(width,
                               round_up(divide_up(width, divide_up(width, widest_panel)), kernels::rotation_block));
}

Covariance::Covariance(std::size_t width) : width_(width) {
  const std::size_t panel = panel_width(width);
  for (std::size_t first = 0; first < width; first += panel) {
    panels_.emplace_back(std::min(panel, width - first), std::min(panel, width - first));
  }
}

void Covariance::add(std::span<const Sample> samples) {
  const kernels::FloatKernels& floats = kernels::float_kernels(best_isa());
  const Floats weighted(std::min(samples_at_once, samples.size()), width_);
  while (!samples.empty()) {
    std::size_t count = 0;
    for (; count < weighted.count && !samples.empty(); samples = samples.subspan(1)) {
      floats.scale(samples[0].weight, {samples[0].values, width_}, weighted[count]);
      if (!(floats.dot(weighted[count], weighted[count]) < 1e30F)) continue;
      const double square = double{samples[0].weight} * samples[0].weight;
      squared_weights_ += square;
      fourth_powers_ += square * square;
      ++count;
    }
    std::size_t first = 0;
    for (const Floats& panel : panels_) {
      if (count > 0) add_gram(1, weighted.rows(0, count).columns(first, panel.width), panel);
      first += panel.width;
    }
  }
}

void Covariance::add(kernels::ConstRows samples) {
  std::vector<Sample> rows(samples.count);
  for (std::size_t row = 0; row < rows.size(); ++row) rows[row].values = samples[row].data();
  add(rows);
}

double Covariance::effective_samples() const {
  return squared_weights_ > 1e-30 ? squared_weights_ * squared_weights_ / fourth_powers_ : 0;
}

std::vector<float> Covariance::diagonal() const {
  std::vector<float> values;
  values.reserve(width_);
  for (const Floats& panel : panels_) {
    for (std::size_t i = 0; i < panel.count; ++i) values.push_back(panel[i][i]);
  }
  return values;
}

float Covariance::make_room_for_prior() {
  const double prior_samples = prior_samples_per_column * static_cast<double>(panels_[0].width);
  const double share = prior_samples / (prior_samples + effective_samples());
  const double factor = effective_samples() > 0 ? (1 - share) / squared_weights_ : 0;
  for (const Floats& panel : panels_) scale_upper(static_cast<float>(factor), panel);
  return static_cast<float>(share);
}

void Covariance::shrink() {
  const double samples = effective_samples();
  std::vector<float> squares = diagonal();
  for (float& square : squares) square = samples > 0 ? static_cast<float>(square / squared_weights_) : 0;
  const double typical = typical_of(squares);
  const double doubt = std::max(least_share_of_typical, samples_for_a_variance / (samples_for_a_variance + samples));
  const float share = make_room_for_prior();
  std::size_t column = 0;
  for (const Floats& panel : panels_) {
    for (std::size_t i = 0; i < panel.count; ++i, ++column) {
      panel[i][i] += static_cast<float>(share * (doubt * typical + (1 - doubt) * squares[column]));
    }
  }
}

void Covariance::shrink_towards(const Covariance& prior) {
  const kernels::FloatKernels& floats = kernels::float_kernels(best_isa());
  const float share = make_room_for_prior();
  for (std::size_t panel = 0; panel < panels_.size(); ++panel) {
    for (std::size_t row = 0; row < panels_[panel].count; ++row) {
      floats.add_scaled(share, prior.panels_[panel][row].subspan(row), panels_[panel][row].subspan(row));
    }
  }
}

Metric Covariance::factorise(bool rotated) && {
  const std::vector<float> squares = diagonal();
  const double mean = std::accumulate(squares.begin(), squares.end(), 0.0) / static_cast<double>(width_);
  for (Floats& panel : panels_) {
    scale_upper(static_cast<float>(1 / mean), panel);
    float trace = 0;
    for (std::size_t i = 0; i < panel.count; ++i) trace += panel[i][i];
    for (std::size_t i = 0; i < panel.count; ++i) panel[i][i] += damping * trace;
    if (rotated) rotate_both_sides(panel);
    if (factorise_upper(panel)) {
      transpose(panel, Transposition::move_upper);
      continue;
    }
    panel = Floats(panel.count, panel.width);
    for (std::size_t i = 0; i < panel.count; ++i) panel[i][i] = 1;
  }
  return {std::move(panels_)};
}

}  // namespace waste::encoder
