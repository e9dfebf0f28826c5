#pragma once

#include <cstddef>
#include <span>

#include "convert/encoder/distortion.hpp"
#include "kernels/rows.hpp"
#include "kernels/trunk/trunk_matrix.hpp"

namespace waste::encoder {

struct Metric;

/// Encodes finite `weights` as rows of `format`, F32, BF16 and F16 included but not FP8, searching each group's scale
/// for the least error. `codes` and `scales` take format.code_bytes() and format.scale_bytes() a row. Runs on the
/// calling thread's oneTBB arena. A row's bytes depend on that row alone, so a tensor may be encoded in slices.
/// With a `metric` of the inputs, the codes are chosen by error feedback.
Distortion quantise_rows(const kernels::RowFormat& format, kernels::ConstRows weights, std::span<std::byte> codes,
                         std::span<std::byte> scales, const Metric* metric = nullptr);

}  // namespace waste::encoder
