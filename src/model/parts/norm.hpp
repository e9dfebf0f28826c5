#pragma once

#include <cmath>
#include <span>

#include "kernels/float_kernels.hpp"
#include "model/weights.hpp"

namespace waste::model {

/// RMS normalisation, times `offset` + a weight.
struct Norm {
  float epsilon = 0;
  float offset = 0;
};

struct BoundNorm {
  const Vector* weight = nullptr;  ///< null for a norm that has none
  Norm spec;

  /// `out` may be `in`.
  void operator()(const kernels::FloatKernels& floats, std::span<const float> in, std::span<float> out) const {
    if (weight != nullptr) return floats.rms_norm(in, *weight, spec.epsilon, out);
    floats.scale(1 / std::sqrt(floats.dot(in, in) / static_cast<float>(in.size()) + spec.epsilon), in, out);
  }
};

}  // namespace waste::model
