#pragma once
// The largest ‖W − Ŵ‖ / ‖W‖ that a format explains: about twice that of a sound encoding. Unrelated weights are 1.4
// apart. Feedback trades weight error for a better product, and is held to these row by row.

#include <algorithm>
#include <cmath>

#include "kernels/experts/expert_format.hpp"
#include "kernels/trunk/trunk_matrix.hpp"

namespace waste::encoder {

inline double exact_bits(const kernels::ExpertFormat& format) {
  return static_cast<double>(format.stages) * std::log2(format.entries) / static_cast<double>(format.vec_dim);
}

inline double error_limit(const kernels::ExpertFormat& format) {
  return format.has_codebooks() ? std::min(0.9, 3 * std::exp2(-exact_bits(format)) + 0.03) : 0;
}

inline double error_limit(kernels::TrunkFormat format) {
  if (!kernels::RowFormat{format}.is_quantised()) return 0;
  if (format == kernels::TrunkFormat::q8g) return 0.03;
  return format == kernels::TrunkFormat::q4g ? 0.35 : 0.6;
}

}  // namespace waste::encoder
