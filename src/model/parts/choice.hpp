#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "model/step.hpp"

namespace waste::model {

/// Which of a cache's entries a position attends to: the `kept` best of the blocks that compete, and all after those.
/// Position::choice holds the blocks' numbers, ascending, in one list for all heads or in one for each key head.
struct Choice {
  static constexpr std::size_t most_lists = 64;

  std::size_t kept = 0;
  std::size_t block = 1;  ///< consecutive entries that are chosen together
  /// The last so many blocks, the position's own included, need not compete. If 0, only an unfinished one need not.
  std::size_t own_blocks = 0;
  std::size_t period = 1;  ///< the positions that make an entry
  std::size_t lists = 1;

  std::size_t entries(std::size_t position) const { return (position + 1) / period; }
  std::size_t competing(std::size_t position) const {
    const std::size_t begun = divide_up(entries(position), block);
    return own_blocks == 0 ? entries(position) / block : begun - std::min(begun, own_blocks);
  }
  /// If so, its lists are not written.
  bool keeps_all(std::size_t position) const { return competing(position) <= kept; }
  std::size_t entries_seen(std::size_t position) const {
    return entries(position) - (keeps_all(position) ? 0 : (competing(position) - kept) * block);
  }

  std::size_t list_words() const { return kept + std::max<std::size_t>(own_blocks, 1); }
  std::uint32_t* list(const Position& position, std::size_t index) const {
    return position.choice + index % lists * list_words();
  }
  /// What choose() needs of Compute::tile_scratch().
  std::size_t tile_floats_per_row() const;

  /// On a worker: fills `scores`, [list][block], for one row's blocks from `first` on. It may use the kernels' scratch.
  using Score = pipeline::FunctionRef<void(std::size_t row, std::size_t first, Rows scores, std::size_t worker)>;
  /// Writes the positions' lists, in time linear in the blocks. Of equal scores the earlier block wins, so neither the
  /// workers nor the other rows change a choice.
  void choose(Compute& compute, std::span<const Position> positions, Score score) const;
};

}  // namespace waste::model
