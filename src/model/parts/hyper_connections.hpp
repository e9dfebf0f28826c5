#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "model/residual.hpp"

namespace waste::model {

/// mHC: several residual streams, which all begin as the embedding. Before each sublayer one projection of them gives
/// the weights with which it reads and writes each, and a doubly stochastic matrix that mixes them.
///
/// A layer has two sublayers, with the tensors hc_attn_fn, hc_attn_base, hc_attn_scale and hc_ffn_ likewise.
struct HyperConnections {
  static constexpr std::size_t most_streams = 16;

  std::size_t streams = 4;
  std::size_t sinkhorn_rounds = 20;
  float epsilon = 1e-6F;   ///< added to the weights, and to the sums that divide them
  float norm_epsilon = 0;  ///< of the weightless norm over all streams
  /// The head reads the streams' mean unless this names a learned collapse: NAME_fn, NAME_base and NAME_scale.
  std::string collapse_name;

  std::unique_ptr<Residual> declare(const Scope& scope) const;
};

}  // namespace waste::model
