#pragma once
// Noise drawn directly as codes and scales, which is as fast as a disk takes it. A matrix's `gain` is the size of its
// outputs for inputs of size 1.

#include <cstddef>
#include <span>
#include <vector>

#include "container/record.hpp"
#include "convert/encoder/noise.hpp"
#include "kernels/trunk/trunk_matrix.hpp"
#include "model/inventory.hpp"

namespace waste::synth {

using model::Spread;

/// Fills whole rows.
void draw_rows(const kernels::RowFormat& row, Spread spread, encoder::Noise& noise, std::span<std::byte> codes,
               std::span<std::byte> scales);

/// A layer's codebooks, whose sums have a variance of 1.
std::vector<float> draw_codebooks(const kernels::ExpertFormat& format, encoder::Noise& noise);

void draw_expert_matrix(const kernels::ExpertFormat& format, const container::MatrixSections& matrix, float gain,
                        encoder::Noise& noise, std::span<std::byte> record);

}  // namespace waste::synth
