#pragma once

#include <cstddef>
#include <memory>
#include <set>

#include "model/parts/norm.hpp"
#include "model/residual.hpp"

namespace waste::families {

/// Flash-Next's residual scheme: several streams, which all begin as the embedding. A sublayer reads the mean of their
/// norms, each channel through a sigmoid gate of low rank, and adds its output to each with a weight. Those norms take
/// the place of the sublayers' and the head's own.
struct GatedStreams {
  std::size_t streams = 0;
  std::size_t rank = 0;
  model::Norm norm;  ///< of each stream
  /// The layers whose first sublayer works on Step::streams itself, and so has neither an input nor an output.
  std::set<std::size_t> direct_layers;

  std::unique_ptr<model::Residual> declare(const model::Scope& scope) const;
};

/// Normalises each stream of a row by itself, with its own part of the weight. `out` may be `in`.
void normalise_streams(const kernels::FloatKernels& floats, const model::BoundNorm& norm, std::size_t hidden,
                       std::span<const float> in, std::span<float> out);

}  // namespace waste::families
