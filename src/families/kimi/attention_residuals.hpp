#pragma once

#include <cstddef>
#include <memory>

#include "model/parts/norm.hpp"
#include "model/residual.hpp"

namespace waste::families {

/// K3's residual scheme. Each block of layers starts a new running sum, and every sublayer reads a softmax-weighted
/// mix of the finished sums and the running one.
struct AttentionResiduals {
  std::size_t block_layers = 0;
  model::Norm norm;  ///< of a sum, before it is scored

  std::unique_ptr<model::Residual> declare(const model::Scope& scope) const;
};

}  // namespace waste::families
