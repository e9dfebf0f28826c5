#include "model/parts/attention_tiles.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

namespace waste::model {

void for_each_attention_tile(const Step& step, std::size_t caches, std::size_t heads_per_cache,
                             pipeline::FunctionRef<void(const AttentionTile&)> body) {
  const std::size_t tokens = step.is_one_sequence() ? std::min(step.rows(), Compute::tile_rows) : 1;
  const std::size_t row_tiles = divide_up(step.rows(), tokens);
  // Heads in one tile share a pass over the cache, so they are split only as far as the workers need.
  const std::size_t splits = divide_up(step.compute.workers(), row_tiles * caches);
  const std::size_t heads = std::min<std::size_t>(divide_up(heads_per_cache, splits), Compute::tile_rows / tokens);
  const std::size_t head_tiles = divide_up(heads_per_cache, heads);

  step.compute.parallel_for(row_tiles * caches * head_tiles, [&](std::size_t task, std::size_t worker) {
    const std::size_t head = task % head_tiles * heads;
    const std::size_t cache = task / head_tiles % caches;
    const std::size_t row = task / head_tiles / caches * tokens;
    body({worker, cache, cache * heads_per_cache + head, std::min(heads, heads_per_cache - head), row,
          std::min(tokens, step.rows() - row)});
  });
}

void attend_causally(const Step& step, const AttentionTile& tile, Cache cache, std::size_t first_value, float scale,
                     ConstRows queries, Rows out) {
  const Position& first = step.positions[tile.first_row];
  const std::size_t count = tile.heads * tile.tokens;
  std::array<std::uint32_t, Compute::tile_rows> visible{};
  for (std::size_t i = 0; i < count; ++i) visible[i] = static_cast<std::uint32_t>(first.index + i % tile.tokens + 1);
  step.compute.floats().attend(queries.rows(0, count), std::span(visible).first(count),
                               first.state->view(cache, first.index + tile.tokens, first_value), scale,
                               out.rows(0, count), step.compute.kernel_scratch(tile.worker));
}

}  // namespace waste::model
