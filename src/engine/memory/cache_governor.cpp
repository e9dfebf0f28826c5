#include "engine/memory/cache_governor.hpp"

#include <algorithm>
#include <utility>

#include "support/sizes.hpp"

namespace waste::engine {
namespace {

constexpr double high_pressure = 0.1;

/// What the cache leaves available. Stalls count only when memory is also low, since reclaiming clean page cache
/// stalls too and the ten-second average outlasts its cause.
std::uint64_t reserve_bytes(const Headroom& headroom) {
  const std::uint64_t reserve = std::min(headroom.memory.usable_bytes / 16, 2 * gib);
  return headroom.pressure > high_pressure ? 2 * reserve : reserve;
}

}  // namespace

CacheGovernor::CacheGovernor(const Allocation& allocation, const MemoryPool& pool, pipeline::Pipeline& pipeline,
                             HeadroomProbe probe, std::chrono::milliseconds probe_interval,
                             std::function<void(std::string_view)> note)
    : allocation_(allocation),
      pool_(pool),
      pipeline_(pipeline),
      probe_(std::move(probe)),
      probe_interval_(probe_interval),
      note_(std::move(note)),
      slots_(allocation.slots_beside(0)) {}

std::size_t CacheGovernor::slots_in_budget() const { return allocation_.slots_beside(pool_.lent_bytes()); }

bool CacheGovernor::has_made_way() const {
  const std::lock_guard lock(mutex_);
  return slots_ <= slots_in_budget();
}

void CacheGovernor::poll() {
  if (const auto now = std::chrono::steady_clock::now(); now >= next_probe_) {
    next_probe_ = now + probe_interval_;
    look_at_machine();
  }
  const std::lock_guard lock(mutex_);
  if (const std::size_t slots = std::min(machine_slots_, slots_in_budget()); slots != slots_) {
    pipeline_.set_slot_limit(slots);
    slots_ = slots;
  }
}

void CacheGovernor::look_at_machine() {
  const Headroom headroom = probe_();
  const std::uint64_t slot_bytes = allocation_.slot_bytes();
  if (headroom.memory.usable_bytes == 0 || slot_bytes == 0) return;
  const std::uint64_t cached_bytes = pipeline_.resident_slots() * slot_bytes;
  const std::uint64_t least_bytes = allocation_.plan().min_expert_cache_bytes;
  const std::uint64_t reachable = cached_bytes + headroom.memory.available_bytes;
  const std::uint64_t allowed_bytes = reachable - std::min(reachable, reserve_bytes(headroom));
  is_starved_ = cached_bytes <= least_bytes && headroom.memory.available_bytes < reserve_bytes(headroom);

  // Available memory jitters, so small changes are ignored.
  const std::size_t slots = allowed_bytes / slot_bytes;
  if (std::max(slots, machine_slots_) - std::min(slots, machine_slots_) > slots / 64) machine_slots_ = slots;
  if (std::max<std::uint64_t>(machine_slots_ * slot_bytes, least_bytes) < cached_bytes &&
      !std::exchange(told_of_shortage_, true)) {
    note_("the machine is short of memory, so the expert cache gives some back; it regrows when there is room");
  }
}

}  // namespace waste::engine
