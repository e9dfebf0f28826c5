#include "engine/memory/cache_governor.hpp"

#include <algorithm>
#include <utility>

#include "support/fail.hpp"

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

CacheGovernor::CacheGovernor(const Allocation& allocation, pipeline::Pipeline& pipeline, HeadroomProbe probe,
                             std::chrono::milliseconds probe_interval, std::function<void(std::string_view)> note)
    : allocation_(allocation),
      pipeline_(pipeline),
      probe_(std::move(probe)),
      probe_interval_(probe_interval),
      note_(std::move(note)) {}

void CacheGovernor::make_room_for_batch(std::size_t rows) {
  if (rows <= largest_batch_) return;
  room_bytes_ = allocation_.cache_room_bytes(rows);
  largest_batch_ = rows;
  apply();
}

std::uint64_t CacheGovernor::lendable_bytes() const {
  const MemoryPlan& plan = allocation_.plan();
  return allocation_.cache_room_bytes(plan.batch) - plan.min_expert_cache_bytes - lent_bytes_;
}

CacheGovernor::Loan CacheGovernor::lend(std::uint64_t bytes, std::string_view purpose) {
  const std::uint64_t lendable = lendable_bytes();
  if (bytes > lendable) {
    fail(ErrorCode::out_of_memory, "{} needs {} but the budget leaves {}; raise --budget or lower --image-patches",
         purpose, format_size(bytes), format_size(lendable));
  }
  lent_bytes_ += bytes;
  Loan loan(this, {bytes});
  apply();
  return loan;
}

CacheGovernor::Loan CacheGovernor::lend_if_spare(std::uint64_t bytes) {
  return bytes + allocation_.plan().vision_bytes <= lendable_bytes() ? lend(bytes, {}) : Loan();
}

void CacheGovernor::poll() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_probe_) return;
  next_probe_ = now + probe_interval_;
  // Available memory jitters, and every shrink drops the hints in flight, so small changes are ignored.
  const std::size_t slots = slots_for_machine();
  if (std::max(slots, machine_slots_) - std::min(slots, machine_slots_) > slots / 64) machine_slots_ = slots;

  const std::size_t before = pipeline_.resident_slots();
  apply();
  if (machine_slots_ < before && pipeline_.slot_limit() < before && !std::exchange(told_of_shortage_, true)) {
    note_("the machine is short of memory, so the expert cache gives some back; it regrows when there is room");
  }
}

std::size_t CacheGovernor::slots_for_machine() {
  const Headroom headroom = probe_();
  if (headroom.memory.usable_bytes == 0 || allocation_.slot_bytes() == 0) return machine_slots_;
  const std::uint64_t reachable =
      pipeline_.resident_slots() * allocation_.slot_bytes() + headroom.memory.available_bytes;
  return (reachable - std::min(reachable, reserve_bytes(headroom))) / allocation_.slot_bytes();
}

void CacheGovernor::apply() {
  const std::size_t slots = std::min(machine_slots_, allocation_.slots_in(room_bytes_ - lent_bytes_));
  if (slots != pipeline_.slot_limit()) pipeline_.set_slot_limit(slots);
}

}  // namespace waste::engine
