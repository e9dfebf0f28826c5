#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <thread>
#include <vector>

#include "engine/memory/allocation.hpp"
#include "engine/memory/memory_pool.hpp"
#include "engine/session/keys.hpp"
#include "engine/session/snapshot_files.hpp"
#include "model/state.hpp"

namespace waste::engine {

/// States from the beginnings of earlier prompts. Thread-safe, and it copies and writes them on the caller's thread
/// with no lock held, so nobody's step waits for that.
class SnapshotStore {
 public:
  struct Snapshot {
    Snapshot(std::span<const Key> held, const model::StateShape& shape, bool kv_f16, MemoryPool::Borrower& borrower,
             bool is_beyond_plan);

    MemoryPool::Loan loan;
    std::vector<Key> keys;
    model::State state;
    bool is_borrowed;  ///< from the pool's spare bytes, since the plan had no room for it
    /// While it is being made: the thread that is doing so, unless that has paused, and the rows of its step.
    std::atomic<std::thread::id> maker = std::this_thread::get_id();
    std::size_t step_rows = 0;
  };
  struct Abandon {
    SnapshotStore* store;
    void operator()(Snapshot* snapshot) const;
  };
  /// A snapshot that is being made.
  using Begun = std::unique_ptr<Snapshot, Abandon>;

  /// `files` may be null.
  SnapshotStore(const model::StateShape& shape, bool kv_f16, const Allocation& allocation, MemoryPool& pool,
                std::unique_ptr<SnapshotFiles> files, std::function<void(std::string_view)> note);

  /// `state` serves `served` positions of `wanted`. Replaces it if a snapshot serves more, and returns how many it
  /// now serves: 0 if a damaged file spoilt it. A file is read whole, so `make_room` is asked whether `state` may
  /// take that many positions.
  std::size_t restore(std::span<const Key> wanted, std::size_t served, model::State& state,
                      pipeline::FunctionRef<bool(std::size_t)> make_room);
  /// The most positions of `wanted` that a snapshot serves.
  std::size_t most_served(std::span<const Key> wanted) const;
  /// Whether another thread is making a snapshot that saves more, beyond `served` positions, than waiting for it costs.
  bool is_worth_awaiting(std::span<const Key> wanted, std::size_t served) const;

  /// A snapshot of `keys`, whose recurrent state and rings a step of `step_rows` is to fill. Null if there is one
  /// already or it cannot fit. Its memory is `maker`'s loan until commit(); dropping it before then abandons it.
  Begun begin(std::span<const Key> keys, std::size_t step_rows, MemoryPool::Borrower& maker);
  /// Completes a snapshot from the state that its step advanced.
  void commit(Begun snapshot, const model::State& state);

  /// Whether a snapshot this long may only go to disk, by write(), which needs a step to end there.
  bool fits_only_on_disk(std::size_t positions) const { return files_ && bytes(positions) > cap_bytes_; }
  /// A failure is only noted.
  void write(std::span<const Key> keys, const model::State& state);
  /// For a machine that is short of memory.
  void drop_oldest();

 private:
  using Handle = std::shared_ptr<Snapshot>;

  std::uint64_t bytes(std::size_t positions) const;
  std::size_t served_by(const Snapshot& snapshot, std::span<const Key> wanted) const;
  /// These need the mutex.
  std::uint64_t bytes_held(bool borrowed, bool only_fixed) const;
  bool make_room(bool borrowed, std::uint64_t needed_bytes);

  model::StateShape shape_;
  bool kv_f16_;
  std::uint64_t cap_bytes_;
  std::uint64_t borrowing_cap_bytes_;
  std::size_t sessions_;
  std::unique_ptr<SnapshotFiles> files_;
  std::function<void(std::string_view)> note_;
  MemoryPool::Borrower borrower_;
  mutable std::mutex mutex_;
  std::list<Handle> kept_;  ///< most recently used first
  std::vector<const Snapshot*> begun_;
};

}  // namespace waste::engine
