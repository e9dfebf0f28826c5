#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "model/parts/norm.hpp"
#include "model/parts/projection.hpp"

namespace waste::model {

/// Grouped-query attention's heads. Each key head has a cache, whose entries are a key and then a value.
struct GroupedHeads {
  struct QueryKeyNorm {
    enum class Span { each_head, all_heads };
    Span span = Span::each_head;
    Norm norm;
  };

  std::size_t heads = 0;
  std::size_t key_heads = 0;
  std::size_t width = 0;
  std::optional<QueryKeyNorm> query_key_norm;
  float clip = 0;  ///< bounds queries, keys and values; 0 does not

  std::unique_ptr<Projection> declare(const Scope& scope) const;
};

}  // namespace waste::model
