#pragma once
// Error feedback, as in GPTQ and LDLQ: what one block of columns loses is made up for by those still to be encoded.

#include <cstddef>
#include <functional>
#include <span>

#include "convert/encoder/metric.hpp"

namespace waste::encoder {

inline constexpr std::size_t feedback_block = 8;

/// Some columns of every row: feedback_block of them, or fewer at a row's end.
struct BlockChoice {
  std::size_t first_column = 0;
  kernels::ConstRows factor;  ///< the square of the metric at these columns
  std::span<float> targets;   ///< [row][factor.width]; may be overwritten
  kernels::Rows chosen;       ///< to be filled, so that chosen · factor is near the targets
};

/// Fills `chosen` through `choose`, from the last block to the first, on the calling thread. No row's result depends on
/// the others.
///
/// The nearest code is on average shorter than its target, and `choose` must stretch it to make up for that. Such a
/// bias adds up through a model where noise does not, and no scale can undo it afterwards: feedback removes it from the
/// inputs' main directions, and leaves it in the rest.
void choose_with_feedback(const Metric& metric, kernels::ConstRows weights, kernels::Rows chosen,
                          const std::function<void(const BlockChoice&)>& choose);

}  // namespace waste::encoder
