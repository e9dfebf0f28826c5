#include "convert/encoder/feedback.hpp"

#include <algorithm>
#include <vector>

#include "support/sizes.hpp"

namespace waste::encoder {
namespace {

/// Errors reach the columns of their own strip block by block, and later strips in one large product.
constexpr std::size_t strip_columns = 128;

void sweep_panel(kernels::ConstRows factor, std::size_t first_column, kernels::ConstRows weights, kernels::Rows chosen,
                 const std::function<void(const BlockChoice&)>& choose) {
  const Floats unmet(weights.count, weights.width);  // the weights, less what has been chosen
  for (std::size_t row = 0; row < weights.count; ++row) std::ranges::copy(weights[row], unmet[row].begin());
  const Floats all_wanted(weights.count, strip_columns);
  const Floats negated(weights.count, feedback_block);
  std::vector<float> targets(weights.count * feedback_block);
  for (std::size_t end = factor.width, start = 0; end > 0; end = start) {
    start = (end - 1) / strip_columns * strip_columns;
    const kernels::ConstRows strip = factor.columns(start, end - start);
    const kernels::Rows wanted = all_wanted.columns(0, strip.width);
    for (std::size_t row = 0; row < weights.count; ++row) std::ranges::fill(wanted[row], 0.0F);
    add_product(unmet.columns(start, factor.width - start), strip.rows(start, factor.width - start), wanted);

    for (std::size_t block_end = strip.width, at = 0; block_end > 0; block_end = at) {
      at = (block_end - 1) / feedback_block * feedback_block;
      const std::size_t width = block_end - at;
      for (std::size_t row = 0; row < weights.count; ++row) {
        std::copy_n(&wanted[row][at], width, &targets[row * width]);
      }
      const kernels::ConstRows band = strip.rows(start + at, width);
      const kernels::Rows block = chosen.columns(start + at, width);
      choose(
          {first_column + start + at, band.columns(at, width), std::span(targets).first(weights.count * width), block});
      for (std::size_t row = 0; row < weights.count; ++row) {
        for (std::size_t i = 0; i < width; ++i) {
          negated[row][i] = -block[row][i];
          unmet[row][start + at + i] -= block[row][i];
        }
      }
      // Columns that are done with round the work up to whole vectors.
      const std::size_t touched = std::min<std::size_t>(strip.width, round_up(at, 16));
      if (touched > 0) add_product(negated.columns(0, width), band.columns(0, touched), wanted.columns(0, touched));
    }
  }
}

}  // namespace

void choose_with_feedback(const Metric& metric, kernels::ConstRows weights, kernels::Rows chosen,
                          const std::function<void(const BlockChoice&)>& choose) {
  std::size_t first = 0;
  for (const Floats& panel : metric.panels) {
    sweep_panel(panel, first, weights.columns(first, panel.width), chosen.columns(first, panel.width), choose);
    first += panel.width;
  }
}

}  // namespace waste::encoder
