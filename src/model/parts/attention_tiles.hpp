#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "model/parts/choice.hpp"
#include "model/step.hpp"

namespace waste::model {

/// At most Compute::tile_rows queries that read one cache: `heads` heads of `tokens` consecutive rows, head by head.
struct AttentionTile {
  std::size_t worker = 0;
  std::size_t cache = 0;  ///< counted within the layer
  std::size_t first_head = 0;
  std::size_t heads = 0;
  std::size_t first_row = 0;
  std::size_t tokens = 0;
  std::size_t run_first_row = 0;  ///< where the rows of its sequence start in the step

  std::size_t queries() const { return heads * tokens; }
  /// The columns of the tile's i-th head, for its tokens, in a buffer of the whole step.
  Rows in_step(Rows all, std::size_t i, std::size_t head_width) const {
    return all.rows(first_row, tokens).columns((first_head + i) * head_width, head_width);
  }
  /// The rows of its i-th head in a buffer of the tile.
  Rows in_tile(Rows buffer, std::size_t i) const { return buffer.rows(i * tokens, tokens); }
};

/// Covers a step's queries with tiles. Each of `caches` serves `heads_per_cache` consecutive heads.
class AttentionTiling {
 public:
  AttentionTiling(std::span<const Position> positions, std::size_t caches, std::size_t heads_per_cache,
                  std::size_t token_limit);

  /// Heads in one tile share a pass over the cache, so they are parted only as far as it takes to have `tiles` tiles,
  /// and to no fewer than `least_heads`.
  void divide_heads(std::size_t tiles, std::size_t least_heads);

  std::size_t size() const { return pieces_ * caches_ * divide_up(heads_per_cache_, heads_); }
  std::size_t most_heads() const { return heads_; }
  std::size_t most_queries() const { return heads_ * most_tokens_; }
  AttentionTile tile(std::size_t index, std::size_t worker) const;

 private:
  /// Some consecutive rows of one sequence.
  struct Piece {
    std::size_t first_row, tokens, run_first_row;
  };

  /// Found anew each time, so that a step allocates nothing.
  Piece piece_after(const Piece& last) const;

  std::span<const Position> positions_;
  std::size_t token_limit_;
  std::size_t pieces_ = 0;
  std::size_t most_tokens_ = 1;
  std::size_t caches_;
  std::size_t heads_per_cache_;
  std::size_t heads_;
};

/// What the heads of a layer attend to.
struct Attended {
  Caches caches;
  std::size_t first_value = 0;  ///< within an entry
  /// The entries of the step, if the caches are rings. They wait there until every query has been served, since they
  /// would overwrite what the step's earlier rows still see.
  ConstRows fresh;
  std::span<const float> sinks;  ///< one for each head, or none
  /// If set, a position also sees this cache's complete entries, which are laid out as the rings' are.
  std::optional<Cache> pooled;
  /// If set, it sees only the chosen entries: of `pooled` if there is one, or else of the caches.
  const Choice* choice = nullptr;

  /// Whether each position sees entries of its own, so that only its heads can share a tile.
  bool is_by_position() const { return pooled || choice != nullptr; }
  std::size_t entries_seen(std::size_t position) const;
  ConstRows fresh_of(std::size_t cache) const { return fresh.columns(cache * caches.first.width, caches.first.width); }
};

/// What a tile's queries see, in the kernels' terms: each the positions up to its own, as far back as a ring reaches.
/// Where that is by position, the entries are numbered from 0 in the order seen: those pooled or chosen, then the
/// ring's.
class TileView {
 public:
  TileView(std::span<const Position> positions, const AttentionTile& tile, const Attended& attended);

  kernels::Visible visible() const {
    return {std::span(ends_).first(queries_), window_, std::span(sinks_).first(sink_count_)};
  }
  std::span<const kernels::KeysAndValues> runs() const { return std::span(runs_).first(run_count_); }

 private:
  void gather(std::span<const Position> positions, const AttentionTile& tile, const Attended& attended);

  std::size_t queries_;
  std::size_t sink_count_;
  std::size_t window_;
  std::array<std::uint32_t, Compute::tile_rows> ends_{};
  std::array<float, Compute::tile_rows> sinks_{};
  std::array<kernels::KeysAndValues, 4> runs_{};
  std::size_t run_count_ = 0;
};

/// Moves the fresh entries into the rings, or those of tentative rows into the log, and gives each snapshot the rings
/// as they are at its position.
void advance_rings(const Step& step, const Attended& attended);

}  // namespace waste::model
