#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "container/manifest.hpp"
#include "model/weights.hpp"

namespace waste::model {

template <class Weight>
struct Bound {
  Weight* weight;
  const container::TrunkTensor* tensor;
};

/// Declared weights joined to a container's tensors, in the order declared. `weights` and `manifest` must outlive it.
struct TrunkBinding {
  /// Sets each matrix's format, and reads nothing. Throws, naming `source`, if a tensor is missing or misshapen.
  TrunkBinding(Weights& weights, const container::Manifest& manifest, std::string_view prefix, std::string_view source);

  std::vector<Bound<Matrix>> matrices;
  std::vector<Bound<Vector>> vectors;
};

}  // namespace waste::model
