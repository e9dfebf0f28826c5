#include "model/parts/attention_tiles.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

namespace waste::model {
namespace {

/// A ring's older positions, its newer ones, and the step's own up to the tile's last.
std::array<kernels::KeysAndValues, 3> window_runs(const Step& step, const AttentionTile& tile,
                                                  const Attended& attended) {
  const Cache ring = attended.caches[tile.cache];
  const std::size_t first_row = step.is_one_sequence() ? 0 : tile.first_row;
  const State& state = *step.positions[first_row].state;
  const std::size_t stored = step.positions[first_row].index;
  const std::size_t oldest = stored - std::min(stored, ring.window - 1);
  const std::size_t wrap = std::max(oldest, stored - stored % ring.window);
  const ConstRows fresh = attended.fresh_of(tile.cache).rows(first_row, tile.first_row + tile.tokens - first_row);
  return {state.view(ring, oldest, wrap, attended.first_value), state.view(ring, wrap, stored, attended.first_value),
          state.view(fresh, stored, attended.first_value)};
}

}  // namespace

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

void attend_causally(const Step& step, const AttentionTile& tile, const Attended& attended, float scale,
                     ConstRows queries, Rows out) {
  const Position& first = step.positions[tile.first_row];
  const Cache cache = attended.caches[tile.cache];
  const std::size_t count = tile.heads * tile.tokens;
  const std::size_t sink_count = attended.sinks.empty() ? 0 : count;
  std::array<std::uint32_t, Compute::tile_rows> ends{};
  std::array<float, Compute::tile_rows> sinks{};
  for (std::size_t i = 0; i < count; ++i) ends[i] = static_cast<std::uint32_t>(first.index + i % tile.tokens + 1);
  for (std::size_t i = 0; i < sink_count; ++i) sinks[i] = attended.sinks[tile.first_head + i / tile.tokens];

  const auto attend = [&](std::span<const kernels::KeysAndValues> runs) {
    step.compute.floats().attend(queries.rows(0, count),
                                 {std::span(ends).first(count), cache.window, std::span(sinks).first(sink_count)}, runs,
                                 scale, out.rows(0, count), step.compute.kernel_scratch(tile.worker));
  };
  if (cache.window != 0) return attend(window_runs(step, tile, attended));
  attend(std::array{first.state->view(cache, 0, first.index + tile.tokens, attended.first_value)});
}

void advance_rings(const Step& step, const Attended& attended) {
  const auto advance = [&](std::size_t cache, std::size_t) {
    const Cache ring = attended.caches[cache];
    for (std::size_t row = 0; row < step.rows(); ++row) {
      const auto [state, index, snapshot, tentative] = step.positions[row];
      state->store_encoded(ring, index, std::as_bytes(attended.fresh_of(cache)[row]).data());
      if (snapshot != nullptr) state->copy_ring(ring, index + 1, *snapshot);
    }
  };
  if (step.rows() > Compute::tile_rows) return step.compute.parallel_for(attended.caches.count, advance);
  for (std::size_t cache = 0; cache < attended.caches.count; ++cache) advance(cache, 0);
}

}  // namespace waste::model
