#include "pipeline/cache/expert_cache.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

#include "pipeline/trace/tracer.hpp"

namespace waste::pipeline {

std::size_t ExpertCache::bookkeeping_bytes(const Shape& shape) {
  return shape.total_experts() * (Usage::bytes_per_expert + sizeof(Slot) + 2 * sizeof(void*));
}

ExpertCache::ExpertCache(const Shape& shape, std::size_t slots)
    : usage_(shape),
      growth_(slot_bytes(shape), 4 * shape.top_k),  // enough for reading to overlap computing
      record_bytes_(shape.record_bytes),
      slot_bytes_(slot_bytes(shape)),
      memory_(slots * slot_bytes_, io::Memory::Pages::huge),
      slots_(slots),
      slot_of_(shape.total_experts()),
      was_read_(shape.total_experts()),
      limit_(slots) {}

// What a prompt may take from generation: a quarter, or in a small cache enough to keep the disk busy.
std::size_t ExpertCache::prompt_quota() const { return std::min(limit_, std::max<std::size_t>(limit_ / 4, 16)); }

std::size_t ExpertCache::prompt_room() const { return std::max(prompt_quota(), limit_ - for_generation_); }

// A scan of a few microseconds, for a read of a millisecond.
Slot* ExpertCache::choose(const Eviction& eviction) {
  if (occupied_ < resident_) return &*std::ranges::find(slots_, Slot::State::free, &Slot::state);
  Slot* fresh = resident_ < limit_ ? &slots_[resident_] : nullptr;
  const bool may_grow = fresh != nullptr && (!eviction.paced || growth_.allowed(resident_));
  if (may_grow && (!eviction.sweeping || holds_everything())) return fresh;

  const bool spare_generation =
      eviction.for_prompt && !eviction.last_resort && limit_ - for_generation_ >= prompt_quota();
  Slot* victim = nullptr;
  std::tuple<Slot::Hold, bool, float> least;
  for (Slot& slot : resident()) {
    if (slot.state == Slot::State::loading || slot.hold > eviction.strongest) continue;
    if (!slot.for_prompt && spare_generation) continue;
    const std::tuple worth{slot.hold, eviction.sweeping && !slot.for_prompt, usage_.score(slot.id)};
    if (victim == nullptr || worth < least) {
      victim = &slot;
      least = worth;
    }
  }
  // Reading early is not worth dear memory, unless the batch is large enough to hide its cost.
  if (!may_grow && eviction.strongest == Slot::Hold::none && !eviction.sweeping) return victim;
  const bool spent = victim != nullptr && victim->hold == Slot::Hold::none &&
                     (victim->for_prompt || (!may_grow && !eviction.for_prompt));
  return fresh != nullptr && !spent ? fresh : victim;
}

// Most slots are first touched by their read, off the compute threads. A few are touched here, to time it; slots much
// smaller than a huge page would say nothing.
void ExpertCache::grow_into(const Slot& slot) {
  constexpr std::size_t sampled_every = 16;
  resident_ = index(slot) + 1;
  if (resident_ % sampled_every != 0 || slot_bytes_ < io::huge_page_bytes / 4) return;
  const auto start = Clock::now();
  for (std::size_t at = 0; at < record_bytes_; at += io::block_bytes) record(slot)[at] = {};
  growth_.note_touch(seconds(Clock::now() - start));
}

void ExpertCache::assign(Slot& slot, ExpertId id, bool for_prompt, double read_s) {
  if (slot.state != Slot::State::free) discard(slot);
  slot = {.id = id, .state = Slot::State::loading, .for_prompt = for_prompt};
  slot_of_[usage_.key(id)] = &slot;
  growth_.note_read(index(slot) >= resident_, was_read_[usage_.key(id)], read_s);
  if (index(slot) >= resident_) grow_into(slot);
  was_read_[usage_.key(id)] = true;
  ++occupied_;
  if (!for_prompt) ++for_generation_;
}

void ExpertCache::discard(Slot& slot) {
  slot_of_[usage_.key(slot.id)] = nullptr;
  --occupied_;
  if (!slot.for_prompt) --for_generation_;
  slot = {};
}

void ExpertCache::adopt_for_generation(Slot& slot) {
  if (slot.for_prompt) ++for_generation_;
  slot.for_prompt = false;
}

void ExpertCache::set_limit(std::size_t slots) {
  if (resident_ > slots) {
    std::vector<Slot*> occupied;
    occupied.reserve(occupied_);
    for (Slot& slot : resident()) {
      if (slot.state != Slot::State::free) occupied.push_back(&slot);
    }
    std::ranges::sort(occupied, std::greater{}, [this](const Slot* slot) { return usage_.score(slot->id); });
    for (std::size_t rank = slots; rank < occupied.size(); ++rank) discard(*occupied[rank]);
    move_below(slots);
    resident_ = slots;
  }
  const std::size_t kept_bytes = slots * slot_bytes_;
  if (slots < limit_) memory_.release(kept_bytes, memory_.size() - kept_bytes);
  memory_.keep_huge_pages_below(kept_bytes);
  limit_ = slots;
}

void ExpertCache::move_below(std::size_t end) {
  auto hole = slots_.begin();
  for (Slot& slot : resident().subspan(end)) {
    if (slot.state == Slot::State::free) continue;
    hole = std::ranges::find(hole, slots_.end(), Slot::State::free, &Slot::state);
    std::memcpy(record(*hole).data(), record(slot).data(), record_bytes_);
    slot_of_[usage_.key(slot.id)] = &*hole;
    *hole = std::exchange(slot, {});
  }
}

std::vector<CachedExpert> ExpertCache::contents() const {
  std::vector<CachedExpert> experts;
  for (const Slot& slot : slots_) {
    if (slot.state >= Slot::State::unchecked) experts.push_back({slot.id, usage_.hits(slot.id)});
  }
  return experts;
}

std::vector<CachedExpert> ExpertCache::worth_caching() const {
  std::vector<CachedExpert> experts = contents();
  const auto cached = static_cast<std::ptrdiff_t>(experts.size());
  for (std::size_t key = 0; key < slot_of_.size(); ++key) {
    const ExpertId id = usage_.id(key);
    const bool listed = slot_of_[key] != nullptr && slot_of_[key]->state >= Slot::State::unchecked;
    if (!listed && usage_.hits(id) > 0) experts.push_back({id, usage_.hits(id)});
  }
  std::ranges::sort(experts.begin() + cached, experts.end(), std::greater{}, &CachedExpert::hits);
  experts.resize(std::min(experts.size(), limit_));
  return experts;
}

}  // namespace waste::pipeline
