#include "convert/encoder/trunk_encoder.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "convert/encoder/error_limits.hpp"
#include "convert/encoder/feedback.hpp"
#include "convert/encoder/half_scale.hpp"
#include "kernels/simd/portable/simd.hpp"
#include "support/sizes.hpp"

namespace waste::encoder {
namespace {

using kernels::TrunkFormat;
using kernels::portable::Simd;

/// A format's codes, and the range in which a group's largest weight is tried, in steps.
struct Grid {
  std::size_t bits = 0;
  float least_code = 0;
  float greatest_code = 0;
  float first_reach = 0;
  float reach_step = 0;
  std::size_t reaches = 0;
  float stretch = 1;  ///< makes up for clipping at the best reach, on Gaussian rows
};

Grid grid_of(TrunkFormat format) {
  // −128 is left out because kernels that move a code's sign to the activation cannot negate it.
  if (format == TrunkFormat::q8g) return {8, -127, 127, 123.5F, 0.5F, 8};
  if (format == TrunkFormat::q4g) return {4, -8, 7, 7, 0.25F, 12, 1.008F};
  return {3, -4, 3, 3, 0.25F, 12, 1.03F};
}

/// Quantises one group at a time, on one thread.
class GroupQuantiser {
 public:
  explicit GroupQuantiser(const kernels::RowFormat& format)
      : grid_(grid_of(format.format)), weights_(round_up(format.group, Simd::lanes)), codes_(weights_.size()) {}

  /// Returns the scale; codes() then has the group's codes, with zeros after them.
  float quantise(std::span<const float> weights, Distortion& distortion) {
    std::fill(std::ranges::copy(weights, weights_.begin()).out, weights_.end(), 0.0F);
    double squared_norm = 0;
    float extreme = 0;
    for (const float weight : weights) {
      squared_norm += double{weight} * weight;
      extreme = std::abs(weight) > std::abs(extreme) ? weight : extreme;
    }
    const float scale = storable_scale(std::isfinite(squared_norm) ? best_scale(extreme) : squared_norm);
    const Rounding rounding = round_all(scale == 0 ? 0 : 1 / scale);
    distortion += {scale == 0 ? squared_norm : rounding.dd * scale * scale, squared_norm};
    return scale;
  }

  std::span<const float> codes() const { return codes_; }

 private:
  /// The products of the codes q and the rounding errors d, in steps.
  struct Rounding {
    double dd = 0;
    double dq = 0;
    double qq = 0;
  };

  Rounding round_all(float steps_per_unit) {
    const Simd::Vec whole = Simd::splat(0x1.8p23F);  // adding it rounds to an integer
    const Simd::Vec least = Simd::splat(grid_.least_code);
    const Simd::Vec greatest = Simd::splat(grid_.greatest_code);
    const std::span weights(weights_);
    const std::span codes(codes_);
    Simd::Vec dd{};
    Simd::Vec dq{};
    Simd::Vec qq{};
    for (std::size_t at = 0; at < weights.size(); at += Simd::lanes) {
      const Simd::Vec exact = Simd::load(&weights[at]) * steps_per_unit;
      const Simd::Vec q = (Simd::min(Simd::max(exact, least), greatest) + whole) - whole;
      const Simd::Vec d = exact - q;
      Simd::store(&codes[at], q);
      dd += d * d;
      dq += d * q;
      qq += q * q;
    }
    return {Simd::sum(dd), Simd::sum(dq), Simd::sum(qq)};
  }

  /// Each try is judged by the error after a least-squares refit of its scale. The scale's sign puts the largest weight
  /// on the negative side, which has a code more.
  double best_scale(float extreme) {
    constexpr float negligible = 0x1p-40F;
    if (std::abs(extreme) < negligible) return 0;
    double best = 0;
    double least_error = HUGE_VAL;
    for (std::size_t attempt = 0; attempt < grid_.reaches; ++attempt) {
      const float steps_per_unit = -(grid_.first_reach + attempt * grid_.reach_step) / extreme;
      const auto [dd, dq, qq] = round_all(steps_per_unit);
      const double error = (dd - dq * dq / qq) / (double{steps_per_unit} * steps_per_unit);
      if (error >= least_error) continue;
      least_error = error;
      best = (1 + dq / qq) / steps_per_unit;
    }
    return best;
  }

  Grid grid_;
  std::vector<float> weights_;
  std::vector<float> codes_;
};

/// Appends codes to a row's little-endian string of bits.
class CodeWriter {
 public:
  CodeWriter(std::byte* out, std::size_t bits) : out_(out), bits_(bits), bias_(bits == 8 ? 0 : 1 << (bits - 1)) {}

  void append(std::span<const float> codes) {
    for (const float code : codes) {
      pending_ |= (static_cast<std::uint32_t>(static_cast<int>(code) + bias_) & 0xFFU) << pending_bits_;
      pending_bits_ += bits_;
      if (pending_bits_ < 8) continue;
      *out_++ = static_cast<std::byte>(pending_);
      pending_ >>= 8;
      pending_bits_ -= 8;
    }
  }

  void pad_to(const std::byte* end) {
    for (; out_ != end; pending_ = 0) *out_++ = static_cast<std::byte>(pending_);
  }

 private:
  std::byte* out_;
  std::size_t bits_;
  int bias_;
  std::uint32_t pending_ = 0;
  std::size_t pending_bits_ = 0;
};

/// Some rows' codes, padded to whole groups, and their scales.
struct QuantisedRows {
  QuantisedRows(const kernels::RowFormat& format, std::size_t rows)
      : codes(rows, format.groups() * format.group), scales(rows, format.groups()), distortions(rows) {}

  Floats codes;
  Floats scales;
  std::vector<Distortion> distortions;
};

QuantisedRows round_rows(const kernels::RowFormat& format, kernels::ConstRows weights) {
  QuantisedRows rounded(format, weights.count);
  GroupQuantiser quantiser(format);
  for (std::size_t row = 0; row < weights.count; ++row) {
    for (std::size_t group = 0; group < format.groups(); ++group) {
      const auto rest = weights[row].subspan(group * format.group);
      rounded.scales[row][group] =
          quantiser.quantise(rest.first(std::min(format.group, rest.size())), rounded.distortions[row]);
      std::ranges::copy(quantiser.codes().first(format.group), &rounded.codes[row][group * format.group]);
    }
  }
  return rounded;
}

/// Chooses the codes again, on the scales that rounding found.
void feed_back(const kernels::RowFormat& format, const Metric& metric, kernels::ConstRows weights,
               QuantisedRows& rows) {
  const Grid grid = grid_of(format.format);
  QuantisedRows fed(format, weights.count);
  const Floats chosen(weights.count, weights.width);
  for (std::size_t row = 0; row < weights.count; ++row) {
    std::ranges::transform(rows.scales[row], fed.scales[row].begin(),
                           [&](double scale) { return storable_scale(scale * grid.stretch); });
  }
  choose_with_feedback(metric, weights, chosen, [&](const BlockChoice& block) {
    const std::size_t width = block.factor.width;
    for (std::size_t i = width; i-- > 0;) {
      const std::size_t column = block.first_column + i;
      const std::size_t group = column / format.group;
      for (std::size_t row = 0; row < weights.count; ++row) {
        float* targets = &block.targets[row * width];
        const float scale = rows.scales[row][group];
        const float exact = scale == 0 ? 0 : targets[i] / (block.factor[i][i] * scale);
        const float code = (std::clamp(exact, grid.least_code, grid.greatest_code) + 0x1.8p23F) - 0x1.8p23F;
        fed.codes[row][column] = code;
        const float value = block.chosen[row][i] = code * fed.scales[row][group];
        for (std::size_t k = 0; k < i; ++k) targets[k] -= value * block.factor[i][k];
      }
    }
  });
  for (std::size_t row = 0; row < weights.count; ++row) {
    Distortion lost{0, rows.distortions[row].squared_norm};
    for (std::size_t group = 0; group < format.groups(); ++group) {
      const float scale = fed.scales[row][group];
      for (std::size_t col = group * format.group; col < std::min(weights.width, (group + 1) * format.group); ++col) {
        const double error = weights[row][col] - fed.codes[row][col] * scale;
        lost.squared_error += error * error;
      }
    }
    if (!lost.is_within(error_limit(format.format))) continue;
    std::ranges::copy(fed.codes[row], rows.codes[row].begin());
    std::ranges::copy(fed.scales[row], rows.scales[row].begin());
    rows.distortions[row] = lost;
  }
}

Distortion copy_rows(kernels::NumberType type, kernels::ConstRows weights, std::span<std::byte> codes) {
  Distortion distortion;
  for (std::size_t row = 0; row < weights.count; ++row) {
    for (std::size_t col = 0, at = row * weights.width; col < weights.width; ++col, ++at) {
      const float weight = weights[row][col];
      kernels::store_number(type, weight, codes.data(), at);
      const double error = weight - kernels::load_number(type, codes.data(), at);
      distortion += {error * error, double{weight} * weight};
    }
  }
  return distortion;
}

}  // namespace

Distortion quantise_rows(const kernels::RowFormat& format, kernels::ConstRows weights, std::span<std::byte> codes,
                         std::span<std::byte> scales, const Metric* metric) {
  if (weights.width != format.cols || codes.size() < weights.count * format.code_bytes() ||
      scales.size() < weights.count * format.scale_bytes()) {
    fail(ErrorCode::invalid_argument, "the buffers are not those of {} rows of {}", weights.count, weights.width);
  }
  if (format.format == TrunkFormat::fp8) fail(ErrorCode::invalid_argument, "FP8 rows are copied, never encoded");
  if (!format.is_quantised()) return copy_rows(format.number_type(), weights, codes);

  std::vector<Distortion> distortions(weights.count);
  const std::size_t rows_per_task = metric != nullptr ? tile_rows : 8;
  tbb::parallel_for(std::size_t{0}, weights.count, rows_per_task, [&](std::size_t first) {
    const kernels::ConstRows part = weights.rows(first, std::min(rows_per_task, weights.count - first));
    QuantisedRows rows = round_rows(format, part);
    if (metric != nullptr) feed_back(format, *metric, part, rows);
    for (std::size_t row = first; row < first + part.count; ++row) {
      std::byte* row_codes = &codes[row * format.code_bytes()];
      CodeWriter writer(row_codes, grid_of(format.format).bits);
      writer.append(rows.codes[row - first]);
      writer.pad_to(row_codes + format.code_bytes());
      for (std::size_t group = 0; group < format.groups(); ++group) {
        store_scale(scales.data(), row * format.groups() + group, rows.scales[row - first][group]);
      }
      distortions[row] = rows.distortions[row - first];
    }
  });
  return total(distortions);
}

}  // namespace waste::encoder
