#pragma once
// The kernels that need more than NEON. Those named for dot products need has_neon_dot_product(), and those named for
// i8mm need has_fast_i8mm().

#include <memory>

#include "kernels/experts/tuned_codec.hpp"

namespace waste::kernels::neon {

/// Whether this processor has SDOT and SMMLA, and SMMLA is the faster.
bool has_fast_i8mm();

const TrunkKernels& dot_product_trunk();
const TrunkKernels& i8mm_trunk();

/// For mxfp4 and int4.
std::unique_ptr<ExpertCodec> make_dot_product_codec(const ExpertFormat& format);
std::unique_ptr<ExpertCodec> make_i8mm_codec(const ExpertFormat& format);

/// A MultiplyTile for a whole chunk without scales, which gives the same bits as the generic one.
void i8mm_multiply_tile(const WeightTile& tile, const TileInputs& inputs, float* totals);

}  // namespace waste::kernels::neon
