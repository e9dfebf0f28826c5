#pragma once

#include <cstddef>

#include "model/parts/attention_tiles.hpp"
#include "model/parts/projection.hpp"

namespace waste::model {

/// Takes the queries of one layer and step through the caches to their outputs, on all workers.
///
/// Generation has few queries and may have a long cache, so it goes by fixed spans of positions. A query's spans are
/// joined in ascending order whoever computed them, so neither the workers nor the other rows change a bit.
class AttentionPass {
 public:
  /// What it needs of Compute::tile_scratch().
  static Buffers<3> tile_buffers(const Projection::Shape& shape);

  AttentionPass(Compute& compute, std::span<const Position> positions, const Projection& projection,
                const Projection::Heads& heads, const Attended& attended, float scale);
  /// For heads whose queries multiply the cached keys as they are, and whose outputs are the sums of the values.
  AttentionPass(Compute& compute, std::span<const Position> positions, const Projection::Shape& shape,
                const Projection::Heads& heads, const Attended& attended, float scale);

  void run() const;

 private:
  /// Numbers of spans.
  struct Spans {
    std::size_t first, end;
  };

  Spans spans_of(const AttentionTile& tile) const;
  void attend_whole(const AttentionTile& tile) const;
  /// Returns false, with nothing done, if Compute::shared_scratch() is too small.
  bool share_spans(const AttentionTiling& tiling, std::size_t most_spans) const;

  // For a tile's i-th head, with a row for each of its tokens.
  void prepare_queries(const AttentionTile& tile, std::size_t i, Rows queries) const;
  void start_sums(const AttentionTile& tile, std::size_t i, Rows sums) const;
  void finish_sums(const AttentionTile& tile, std::size_t i, Rows sums) const;
  void write_outputs(const AttentionTile& tile, std::size_t i, ConstRows sums) const;

  std::span<const Position> positions_;
  Compute& compute_;
  const Projection* projection_ = nullptr;
  Projection::Shape shape_;
  const Projection::Heads& heads_;
  const Attended& attended_;
  float scale_;
};

}  // namespace waste::model
