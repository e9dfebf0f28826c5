#pragma once

#include <cstddef>
#include <memory>

#include "model/parts/norm.hpp"
#include "model/parts/projection.hpp"

namespace waste::model {

/// Multi-head latent attention's heads. Only the latent and the shared key are cached: the key projection is absorbed
/// into the query, and the value projection follows the weighted sum.
struct LatentHeads {
  std::size_t heads = 0;
  std::size_t key_width = 0;     ///< the part of a head's key that comes from the latent
  std::size_t shared_width = 0;  ///< the part that all heads share, and the only one that a Rotary turns
  std::size_t value_width = 0;
  std::size_t latent_width = 0;
  std::size_t query_rank = 0;  ///< 0: queries are projected directly
  Norm norm;                   ///< of the latent, and of the low-rank query
  bool biases = false;         ///< of those two, before their norms

  std::unique_ptr<Projection> declare(const Scope& scope) const;
};

}  // namespace waste::model
