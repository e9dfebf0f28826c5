#pragma once

#include <cstddef>
#include <span>

#include "model/step.hpp"
#include "pipeline/function_ref.hpp"

namespace waste::model {

/// At most Compute::tile_rows queries that read one cache: `heads` heads of `tokens` consecutive rows, head by head.
struct AttentionTile {
  std::size_t worker = 0;
  std::size_t cache = 0;  ///< counted within the layer
  std::size_t first_head = 0;
  std::size_t heads = 0;
  std::size_t first_row = 0;
  std::size_t tokens = 0;

  /// The columns of the tile's i-th head, for its tokens, in a buffer of the whole step.
  Rows in_step(Rows all, std::size_t i, std::size_t head_width) const {
    return all.rows(first_row, tokens).columns((first_head + i) * head_width, head_width);
  }
  /// The rows of its i-th head in a buffer of the tile.
  Rows in_tile(Rows buffer, std::size_t i) const { return buffer.rows(i * tokens, tokens); }
};

/// Covers a step's queries with tiles, in parallel. Each of `caches` serves `heads_per_cache` consecutive heads.
void for_each_attention_tile(const Step& step, std::size_t caches, std::size_t heads_per_cache,
                             pipeline::FunctionRef<void(const AttentionTile&)> body);

/// What the heads of a layer attend to.
struct Attended {
  Caches caches;
  std::size_t first_value = 0;  ///< within an entry
  /// The entries of the step, if the caches are rings. They wait there until every query has been served, since they
  /// would overwrite what the step's earlier rows still see.
  ConstRows fresh;
  std::span<const float> sinks;  ///< one for each head, or none

  ConstRows fresh_of(std::size_t cache) const { return fresh.columns(cache * caches.first.width, caches.first.width); }
};

/// Each query of the tile sees the positions up to its own, as far back as a ring reaches.
void attend_causally(const Step& step, const AttentionTile& tile, const Attended& attended, float scale,
                     ConstRows queries, Rows out);

/// Moves the fresh entries into the rings, and gives each snapshot the rings as they are at its position.
void advance_rings(const Step& step, const Attended& attended);

}  // namespace waste::model
