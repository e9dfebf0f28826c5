#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "model/parts/indexer.hpp"

namespace waste::families {

/// DeepSeek V4's attention. One vector is both key and value for all heads. A window of positions, a pooled entry for
/// each earlier group of them, and a sink share one softmax.
struct CompressedAttention {
  std::size_t heads = 0;
  std::size_t width = 0;
  std::size_t query_rank = 0;
  std::size_t window = 0;
  model::Norm norm;      ///< of the low-rank query, of the key, and without a weight of each head's query
  model::Rotary rotary;  ///< of the last values, which are turned back in the outputs
  /// Each group of heads has its own matrix, wo_a.N, down to `output_rank` values.
  std::size_t output_groups = 0;
  std::size_t output_rank = 0;
  std::optional<model::PooledKeys> compressor;
  std::optional<model::Indexer> indexer;  ///< of the compressor's entries; without one, all are seen

  std::unique_ptr<model::Block> declare(const model::Scope& layer) const;
};

}  // namespace waste::families
