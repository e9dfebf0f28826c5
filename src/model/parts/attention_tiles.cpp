#include "model/parts/attention_tiles.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/attention/positions.hpp"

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

AttentionTiling::AttentionTiling(std::span<const Position> positions, std::size_t caches, std::size_t heads_per_cache,
                                 std::size_t token_limit)
    : positions_(positions), token_limit_(token_limit), caches_(caches), heads_per_cache_(heads_per_cache) {
  for (Piece piece{}; piece.first_row + piece.tokens < positions.size(); ++pieces_) {
    piece = piece_after(piece);
    most_tokens_ = std::max(most_tokens_, piece.tokens);
  }
  heads_ = std::min(heads_per_cache, Compute::tile_rows / most_tokens_);
}

AttentionTiling::Piece AttentionTiling::piece_after(const Piece& last) const {
  const std::size_t first = last.first_row + last.tokens;
  const State* state = positions_[first].state;
  const std::size_t end = std::min(first + token_limit_, positions_.size());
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

std::size_t Attended::entries_seen(std::size_t position) const {
  const std::size_t own = kernels::positions_seen(position + 1, caches.first.window).size();
  if (!pooled) return choice != nullptr ? choice->entries_seen(position) : own;
  return own + (choice != nullptr ? choice->entries_seen(position) : (position + 1) / pooled->period);
}

TileView::TileView(std::span<const Position> positions, const AttentionTile& tile, const Attended& attended)
    : queries_(tile.queries()),
      sink_count_(attended.sinks.empty() ? 0 : queries_),
      window_(attended.is_by_position() ? 0 : attended.caches.first.window) {
  const Position& first = positions[tile.first_row];
  for (std::size_t i = 0; i < sink_count_; ++i) sinks_[i] = attended.sinks[tile.first_head + i / tile.tokens];
  if (attended.is_by_position()) {
    gather(positions, tile, attended);
    return;
  }
  for (std::size_t i = 0; i < queries_; ++i) ends_[i] = static_cast<std::uint32_t>(first.index + i % tile.tokens + 1);
  if (window_ != 0) {
    for (const kernels::KeysAndValues& run : window_runs(positions, tile, attended)) runs_[run_count_++] = run;
  } else {
    runs_[run_count_++] =
        first.state->view(attended.caches[tile.cache], 0, first.index + tile.tokens, attended.first_value);
  }
}

void TileView::gather(std::span<const Position> positions, const AttentionTile& tile, const Attended& attended) {
  const Position& position = positions[tile.first_row];
  const Cache cache = attended.pooled.value_or(attended.caches[tile.cache]);
  kernels::KeysAndValues& entries = runs_[run_count_++];
  entries = position.state->view(cache, 0, (position.index + 1) / cache.period, attended.first_value);
  if (const Choice* choice = attended.choice; choice != nullptr && !choice->keeps_all(position.index)) {
    entries.count = choice->entries_seen(position.index);
    entries.chosen = choice->list(position, tile.cache);
    entries.block = choice->block;
  }
  std::fill_n(ends_.begin(), queries_, static_cast<std::uint32_t>(attended.entries_seen(position.index)));
  if (!attended.pooled) return;

  const kernels::PositionRange window = kernels::positions_seen(position.index + 1, attended.caches.first.window);
  for (kernels::KeysAndValues run : window_runs(positions, tile, attended)) {
    const kernels::PositionRange seen = kernels::positions_of(run).within(window);
    if (seen.size() == 0) continue;
    run.keys += run.offset_of(seen.first);
    run.values += run.offset_of(seen.first);
    run.first = entries.count + seen.first - window.first;
    run.count = seen.size();
    runs_[run_count_++] = run;
  }
}

void advance_rings(const Step& step, const Attended& attended) {
  const auto advance = [&](std::size_t cache, std::size_t) {
    const Cache ring = attended.caches[cache];
    for (std::size_t row = 0, guesses = 0; row < step.rows(); ++row) {
      const Position& position = step.positions[row];
      const std::byte* entry = std::as_bytes(attended.fresh_of(cache)[row]).data();
      guesses = position.tentative ? guesses + 1 : 0;
      if (position.tentative) {
        position.state->log_encoded(ring, guesses - 1, entry);
        continue;
      }
      position.state->store_encoded(ring, position.index, entry);
      if (position.snapshot != nullptr) position.state->copy_ring(ring, position.index + 1, *position.snapshot);
    }
  };
  if (step.rows() > Compute::tile_rows) return step.compute.parallel_for(attended.caches.count, advance);
  for (std::size_t cache = 0; cache < attended.caches.count; ++cache) advance(cache, 0);
}

}  // namespace waste::model
