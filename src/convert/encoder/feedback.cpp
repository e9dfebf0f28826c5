#include "convert/encoder/feedback.hpp"

#include <algorithm>

#include "kernels/float_kernels.hpp"
#include "support/sizes.hpp"

namespace waste::encoder {
namespace {

/// Errors reach the columns of their own strip block by block, and later strips in one large product.
constexpr std::size_t strip_columns = 128;

/// In the metric, with w the weights and q what was chosen.
struct RowProducts {
  double ww = 0;
  double wq = 0;
};

void sweep_panel(kernels::ConstRows factor, std::size_t first_column, kernels::ConstRows weights, kernels::Rows chosen,
                 const std::function<void(const BlockChoice&)>& choose, std::span<RowProducts> products) {
  const kernels::FloatKernels& floats = kernels::float_kernels(kernels::Isa::portable);
  const Floats all_wanted(weights.count, strip_columns);
  const Floats all_reached(weights.count, strip_columns);
  std::vector<float> targets(weights.count * feedback_block);
  for (std::size_t end = factor.width, start = 0; end > 0; end = start) {
    start = (end - 1) / strip_columns * strip_columns;
    const kernels::ConstRows strip = factor.columns(start, end - start);
    const kernels::Rows wanted = all_wanted.columns(0, strip.width);
    const kernels::Rows reached = all_reached.columns(0, strip.width);
    for (std::size_t row = 0; row < weights.count; ++row) {
      std::ranges::fill(wanted[row], 0.0F);
      std::ranges::fill(reached[row], 0.0F);
    }
    add_product(weights.columns(start, factor.width - start), strip.rows(start, factor.width - start), wanted);
    if (const std::size_t done = factor.width - end)
      add_product(chosen.columns(end, done), strip.rows(end, done), reached);

    for (std::size_t block_end = strip.width, at = 0; block_end > 0; block_end = at) {
      at = (block_end - 1) / feedback_block * feedback_block;
      const std::size_t width = block_end - at;
      for (std::size_t row = 0; row < weights.count; ++row) {
        for (std::size_t i = 0; i < width; ++i) targets[row * width + i] = wanted[row][at + i] - reached[row][at + i];
      }
      const kernels::ConstRows band = strip.rows(start + at, width);
      const kernels::Rows block = chosen.columns(start + at, width);
      choose(
          {first_column + start + at, band.columns(at, width), std::span(targets).first(weights.count * width), block});
      // The zeros above the diagonal round the work up to whole vectors.
      const std::size_t touched = std::min<std::size_t>(strip.width, round_up(block_end, 16));
      add_product(block, band.columns(0, touched), reached.columns(0, touched));
    }
    for (std::size_t row = 0; row < weights.count; ++row) {
      products[row].ww += floats.dot(wanted[row], wanted[row]);
      products[row].wq += floats.dot(wanted[row], reached[row]);
    }
  }
}

}  // namespace

std::vector<float> choose_with_feedback(const Metric& metric, kernels::ConstRows weights, kernels::Rows chosen,
                                        const std::function<void(const BlockChoice&)>& choose) {
  std::vector<RowProducts> products(weights.count);
  std::size_t first = 0;
  for (const Floats& panel : metric.panels) {
    sweep_panel(panel, first, weights.columns(first, panel.width), chosen.columns(first, panel.width), choose,
                products);
    first += panel.width;
  }
  std::vector<float> gains(weights.count);
  std::ranges::transform(products, gains.begin(), [](RowProducts row) {
    return row.wq > 0 ? static_cast<float>(std::clamp(row.ww / row.wq, 0.5, 2.0)) : 1.0F;
  });
  return gains;
}

}  // namespace waste::encoder
