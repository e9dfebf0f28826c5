#include "model/parts/attention_tiles.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

namespace waste::model {
namespace {

/// A ring's older positions, its newer ones, and the step's own up to the tile's last.
std::array<kernels::KeysAndValues, 3> window_runs(std::span<const Position> positions, const AttentionTile& tile,
                                                  const Attended& attended) {
  const Cache ring = attended.caches[tile.cache];
  const std::size_t first_row = tile.run_first_row;
  const State& state = *positions[first_row].state;
  const std::size_t stored = positions[first_row].index;
  const std::size_t oldest = stored - std::min(stored, ring.window - 1);
  const std::size_t wrap = std::max(oldest, stored - stored % ring.window);
  const ConstRows fresh = attended.fresh_of(tile.cache).rows(first_row, tile.first_row + tile.tokens - first_row);
  return {state.view(ring, oldest, wrap, attended.first_value), state.view(ring, wrap, stored, attended.first_value),
          state.view(fresh, stored, attended.first_value)};
}

}  // namespace

AttentionTiling::AttentionTiling(std::span<const Position> positions, std::size_t caches, std::size_t heads_per_cache)
    : positions_(positions), caches_(caches), heads_per_cache_(heads_per_cache) {
  for (Piece piece{}; piece.first_row + piece.tokens < positions.size(); ++pieces_) {
    piece = piece_after(piece);
    most_tokens_ = std::max(most_tokens_, piece.tokens);
  }
  heads_ = std::min(heads_per_cache, Compute::tile_rows / most_tokens_);
}

AttentionTiling::Piece AttentionTiling::piece_after(const Piece& last) const {
  const std::size_t first = last.first_row + last.tokens;
  const State* state = positions_[first].state;
  const std::size_t end = std::min(first + Compute::tile_rows, positions_.size());
  std::size_t row = first + 1;
  while (row < end && positions_[row].state == state) ++row;
  return {first, row - first, positions_[last.run_first_row].state == state ? last.run_first_row : first};
}

void AttentionTiling::divide_heads(std::size_t tiles, std::size_t least_heads) {
  const std::size_t shares = divide_up(tiles, pieces_ * caches_);
  heads_ = std::min(heads_, std::max<std::size_t>(least_heads, divide_up(heads_per_cache_, shares)));
}

AttentionTile AttentionTiling::tile(std::size_t index, std::size_t worker) const {
  const std::size_t head_tiles = divide_up(heads_per_cache_, heads_);
  const std::size_t head = index % head_tiles * heads_;
  Piece piece{};
  for (std::size_t passed = 0; passed <= index / head_tiles % pieces_; ++passed) piece = piece_after(piece);
  const std::size_t cache = index / head_tiles / pieces_;
  return {worker,
          cache,
          cache * heads_per_cache_ + head,
          std::min(heads_, heads_per_cache_ - head),
          piece.first_row,
          piece.tokens,
          piece.run_first_row};
}

TileView::TileView(std::span<const Position> positions, const AttentionTile& tile, const Attended& attended)
    : queries_(tile.queries()),
      sink_count_(attended.sinks.empty() ? 0 : queries_),
      window_(attended.caches.first.window) {
  const Position& first = positions[tile.first_row];
  for (std::size_t i = 0; i < queries_; ++i) ends_[i] = static_cast<std::uint32_t>(first.index + i % tile.tokens + 1);
  for (std::size_t i = 0; i < sink_count_; ++i) sinks_[i] = attended.sinks[tile.first_head + i / tile.tokens];
  if (window_ != 0) {
    runs_ = window_runs(positions, tile, attended);
  } else {
    runs_[0] = first.state->view(attended.caches[tile.cache], 0, first.index + tile.tokens, attended.first_value);
  }
}

void advance_rings(const Step& step, const Attended& attended) {
  const auto advance = [&](std::size_t cache, std::size_t) {
    const Cache ring = attended.caches[cache];
    for (std::size_t row = 0, guesses = 0; row < step.rows(); ++row) {
      const auto [state, index, snapshot, tentative] = step.positions[row];
      const std::byte* entry = std::as_bytes(attended.fresh_of(cache)[row]).data();
      guesses = tentative ? guesses + 1 : 0;
      if (tentative) {
        state->log_encoded(ring, guesses - 1, entry);
        continue;
      }
      state->store_encoded(ring, index, entry);
      if (snapshot != nullptr) state->copy_ring(ring, index + 1, *snapshot);
    }
  };
  if (step.rows() > Compute::tile_rows) return step.compute.parallel_for(attended.caches.count, advance);
  for (std::size_t cache = 0; cache < attended.caches.count; ++cache) advance(cache, 0);
}

}  // namespace waste::model
