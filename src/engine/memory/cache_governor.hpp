#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <mutex>
#include <string_view>

#include "engine/memory/allocation.hpp"
#include "engine/memory/memory_pool.hpp"

namespace waste::engine {

/// How much memory the machine has to spare just now.
struct Headroom {
  io::MemoryStatus memory;
  double pressure = 0;  ///< the share of time in which tasks stalled for memory
};
using HeadroomProbe = std::function<Headroom()>;

/// Keeps the expert cache as large as the pool's loans and the machine allow.
class CacheGovernor {
 public:
  CacheGovernor(const Allocation& allocation, const MemoryPool& pool, pipeline::Pipeline& pipeline, HeadroomProbe probe,
                std::chrono::milliseconds probe_interval, std::function<void(std::string_view)> note);

  /// Shrinks the cache for new loans or a machine that is short of memory, and lets it regrow. Only for whoever has
  /// the model, while the pipeline is at rest. Cheap enough for every sublayer.
  void poll();
  /// Whether the last poll() found the machine short although the cache had no more to give.
  bool is_starved() const { return is_starved_; }
  /// Whether the cache has made way for all loans so far. For any thread.
  bool has_made_way() const;

 private:
  void look_at_machine();
  std::size_t slots_in_budget() const;

  const Allocation& allocation_;
  const MemoryPool& pool_;
  pipeline::Pipeline& pipeline_;
  HeadroomProbe probe_;
  std::chrono::milliseconds probe_interval_;
  std::function<void(std::string_view)> note_;
  std::chrono::steady_clock::time_point next_probe_;
  std::size_t machine_slots_ = std::numeric_limits<std::size_t>::max();
  bool is_starved_ = false;
  bool told_of_shortage_ = false;

  mutable std::mutex mutex_;
  std::size_t slots_;  ///< the limit that the pipeline was last given
};

}  // namespace waste::engine
