#pragma once

#include <span>

#include "kernels/float_kernels.hpp"
#include "model/weights.hpp"

namespace waste::model {

/// RMS normalisation, times a weight.
struct Norm {
  float epsilon = 0;
};

struct BoundNorm {
  const Vector* weight = nullptr;
  Norm spec;

  /// `out` may be `in`.
  void operator()(const kernels::FloatKernels& floats, std::span<const float> in, std::span<float> out) const {
    floats.rms_norm(in, *weight, spec.epsilon, out);
  }
};

}  // namespace waste::model
