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
  float clip = 0;                  ///< bounds queries, keys and values; 0 does not
  std::size_t window = 0;          ///< if not 0, a query sees only so many positions, its own included
  bool biases = false;             ///< of queries, keys and values
  bool gate_beside_query = false;  ///< q_proj has, after each head's query, a sigmoid gate for its output
  bool values_are_keys = false;    ///< there is no v_proj: values are the keys before their norm
  std::optional<Norm> value_norm;  ///< of each head, without a weight
  std::size_t value_width = 0;     ///< if not 0, in place of `width`
  float value_scale = 1;
  /// If not 0, there are so many matrices qkv_proj.N, each with its share of the queries, of the keys and of the
  /// values.
  std::size_t fused_shards = 0;

  std::unique_ptr<Projection> declare(const Scope& scope) const;
};

}  // namespace waste::model
