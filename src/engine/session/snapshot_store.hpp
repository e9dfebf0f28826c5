#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "engine/session/keys.hpp"
#include "engine/session/snapshot_files.hpp"
#include "model/state.hpp"
#include "waste/model.hpp"

namespace waste::engine {

/// States from the beginnings of earlier prompts, within a cap on memory. One caller at a time.
class SnapshotStore {
 public:
  SnapshotStore(const model::StateShape& shape, const EngineOptions& options, std::uint64_t cap_bytes,
                std::optional<SnapshotFiles> files, std::function<void(std::string_view)> note);

  /// `state` serves `served` positions of `wanted`. Replaces it if a snapshot serves more, and returns how many it
  /// now serves: 0 if a damaged file spoilt it.
  std::size_t restore(std::span<const Key> wanted, std::size_t served, model::State& state);

  /// The most positions of `wanted` that a snapshot serves.
  std::size_t most_served(std::span<const Key> wanted) const;

  /// Makes room for a snapshot of `keys`, whose recurrent state and rings `step` is to fill. Null if there is one
  /// already or it cannot fit. It is abandoned if `step` ends uncommitted.
  model::State* begin(std::span<const Key> keys, const std::shared_ptr<const void>& step);
  /// Completes the snapshots begun for `step`, from the state that it advanced.
  void commit(const model::State& state, const void* step);

  /// Whether a snapshot this long can only go to disk, by write(), which needs a step to end there.
  bool fits_only_on_disk(std::size_t positions) const { return files_ && bytes(positions) > cap_bytes_; }
  /// A failure is only noted.
  void write(std::span<const Key> keys, const model::State& state);

 private:
  struct Snapshot {
    std::vector<Key> keys;
    model::State state;
    std::weak_ptr<const void> step;  ///< while it is begun
  };
  std::uint64_t bytes(std::size_t positions) const;
  std::uint64_t bytes(const std::list<Snapshot>& snapshots) const;

  model::StateShape shape_;

  bool kv_f16_;
  std::uint64_t cap_bytes_;
  std::optional<SnapshotFiles> files_;
  std::function<void(std::string_view)> note_;
  std::list<Snapshot> kept_;  ///< most recently used first
  std::list<Snapshot> begun_;
};

}  // namespace waste::engine
