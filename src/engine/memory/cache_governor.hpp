#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string_view>

#include "engine/memory/allocation.hpp"

namespace waste::engine {

/// How much memory the machine has to spare just now.
struct Headroom {
  io::MemoryStatus memory;
  double pressure = 0;  ///< the share of time in which tasks stalled for memory
};
using HeadroomProbe = std::function<Headroom()>;

/// Keeps the expert cache as large as the budget, the other users of its memory and the machine allow.
/// Called only while the pipeline is at rest, by one thread at a time.
class CacheGovernor {
 public:
  CacheGovernor(const Allocation& allocation, pipeline::Pipeline& pipeline, HeadroomProbe probe,
                std::chrono::milliseconds probe_interval, std::function<void(std::string_view)> note);

  /// Call before a step of `rows` prompt positions.
  void make_room_for_batch(std::size_t rows);
  /// Bytes taken from the cache. It may end on any thread at any time; the cache regrows at the next poll().
  struct Repay {
    std::uint64_t bytes;
    void operator()(CacheGovernor* governor) const { governor->lent_bytes_ -= bytes; }
  };
  using Loan = std::unique_ptr<CacheGovernor, Repay>;
  /// Throws, naming `purpose`, if the cache is too small.
  Loan lend(std::uint64_t bytes, std::string_view purpose);
  /// For what can be done without: null unless enough would be left for an image.
  Loan lend_if_spare(std::uint64_t bytes);
  /// Shrinks the cache if the machine is short of memory, and lets it regrow if not. Cheap enough for every layer.
  void poll();

 private:
  std::uint64_t lendable_bytes() const;
  std::size_t slots_for_machine();
  void apply();

  const Allocation& allocation_;
  pipeline::Pipeline& pipeline_;
  HeadroomProbe probe_;
  std::chrono::milliseconds probe_interval_;
  std::function<void(std::string_view)> note_;
  std::chrono::steady_clock::time_point next_probe_;
  std::size_t largest_batch_ = 1;
  std::uint64_t room_bytes_ = allocation_.cache_room_bytes(largest_batch_);
  std::atomic<std::uint64_t> lent_bytes_ = 0;
  std::size_t machine_slots_ = std::numeric_limits<std::size_t>::max();
  bool told_of_shortage_ = false;
};

}  // namespace waste::engine
