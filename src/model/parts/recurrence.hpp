#pragma once
// What the parts built on the delta rule share.

#include <cstddef>
#include <span>

#include "model/step.hpp"
#include "pipeline/function_ref.hpp"

namespace waste::model {

/// Calls `advance` for each run of a step's rows that are consecutive in one sequence, with the `floats` values at
/// `offset` of that sequence's recurrent state. Copies those to each snapshot as they are at its position.
void for_each_run(const Step& step, std::size_t offset, std::size_t floats,
                  pipeline::FunctionRef<void(std::size_t first_row, std::size_t rows, float* state)> advance);

/// Gives a key length 1, and its query 1 / √width.
void normalise_query_and_key(const kernels::FloatKernels& floats, std::span<float> query, std::span<float> key);

}  // namespace waste::model
