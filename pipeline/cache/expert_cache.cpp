#include "pipeline/cache/expert_cache.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace waste::pipeline {
namespace {

/// The worst of this many is, on average, among the worst 2% of the cache.
constexpr std::size_t sampled_slots = 64;

bool is_held_ahead(const Slot& slot) { return slot.hold == Slot::Hold::predicted || slot.hold == Slot::Hold::hinted; }

}  // namespace

std::size_t ExpertCache::bookkeeping_bytes(const Shape& shape) {
  return shape.total_experts() * (Usage::bytes_per_expert + sizeof(Slot) + 4 * sizeof(void*));
}

ExpertCache::ExpertCache(const Shape& shape, std::size_t slots)
    : usage_(shape),
      record_bytes_(shape.record_bytes),
      slot_bytes_(slot_bytes(shape)),
      memory_(slots * slot_bytes_, io::Memory::Pages::huge),
      pages_(memory_, 2 * shape.top_k * slot_bytes_),  // a layer's demands and the next one's hints
      slots_(slots),
      slot_of_(shape.total_experts()),
      cached_by_bank_(shape.bank_experts.size()),
      is_held_ahead_(slots),
      limit_(slots) {
  free_.reserve(slots);
  held_ahead_.reserve(slots);
}

// What a prompt may take from generation: a quarter, or in a small cache enough to keep the disk busy.
std::size_t ExpertCache::prompt_quota() const { return std::min(limit_, std::max<std::size_t>(limit_ / 4, 16)); }

std::size_t ExpertCache::prompt_room() const { return std::max(prompt_quota(), limit_ - for_generation_); }

Slot* ExpertCache::choose(const Eviction& eviction) {
  if (!free_.empty()) return free_.back();
  return resident_ < limit_ ? &slots_[resident_] : victim(eviction);
}

// The sample grows only while it has found nothing that is not held.
Slot* ExpertCache::victim(const Eviction& eviction) {
  const bool prompts_have_their_share = limit_ - for_generation_ >= prompt_quota();
  Slot* worst = nullptr;
  std::pair<Slot::Hold, float> least;
  const auto consider = [&](Slot& slot) {
    if (slot.state <= Slot::State::loading || slot.hold > eviction.strongest) return;
    const std::pair worth{slot.hold, usage_.score(slot.id)};
    if (slot.for_generation && prompts_have_their_share && worth.second >= eviction.spared_score) return;
    if (worst != nullptr && worth >= least) return;
    worst = &slot;
    least = worth;
  };
  for (const std::size_t recent : let_go_) {
    if (recent < resident_) consider(slots_[recent]);
  }
  for (std::size_t seen = 0; seen < resident_; ++seen) {
    if (seen >= sampled_slots && worst != nullptr && worst->hold == Slot::Hold::none) break;
    hand_ = hand_ + 1 < resident_ ? hand_ + 1 : 0;
    consider(slots_[hand_]);
  }
  return worst;
}

void ExpertCache::assign(Slot& slot, ExpertId id, bool for_generation) {
  const bool wins_place = slot.for_generation && usage_.score(id) > usage_.score(slot.id);
  if (slot.state != Slot::State::free) {
    unlink(slot);
  } else if (index(slot) < resident_) {
    free_.pop_back();
  } else {
    ++resident_;
    pages_.follow(resident_ * slot_bytes_, limit_ * slot_bytes_);
  }
  slot = {.id = id, .state = Slot::State::loading};
  slot_of_[usage_.key(id)] = &slot;
  ++cached_by_bank_[id.bank];
  if (for_generation || wins_place) adopt_for_generation(slot);
}

void ExpertCache::unlink(Slot& slot) {
  slot_of_[usage_.key(slot.id)] = nullptr;
  --cached_by_bank_[slot.id.bank];
  if (slot.for_generation) --for_generation_;
  if (slot.hold == Slot::Hold::hinted) --hinted_;
  slot = {};
}

void ExpertCache::discard(Slot& slot) {
  unlink(slot);
  free_.push_back(&slot);
}

void ExpertCache::adopt_for_generation(Slot& slot) {
  if (!std::exchange(slot.for_generation, true)) ++for_generation_;
}

void ExpertCache::hold(Slot& slot, Slot::Hold why) {
  if (slot.hold == Slot::Hold::hinted) --hinted_;
  if (why == Slot::Hold::hinted) ++hinted_;
  const bool was_only_predicted = std::exchange(slot.hold, why) == Slot::Hold::predicted;
  if (why == Slot::Hold::none && !was_only_predicted) let_go_[lettings_go_++ % let_go_.size()] = index(slot);
  if (is_held_ahead(slot) && !is_held_ahead_[index(slot)]) {
    is_held_ahead_[index(slot)] = true;
    held_ahead_.push_back(&slot);
  }
}

void ExpertCache::drop_holds(FunctionRef<bool(Slot&)> stale) {
  std::erase_if(held_ahead_, [&](Slot* slot) {
    if (is_held_ahead(*slot) && stale(*slot)) hold(*slot, Slot::Hold::none);
    is_held_ahead_[index(*slot)] = is_held_ahead(*slot);
    return !is_held_ahead(*slot);
  });
}

void ExpertCache::set_limit(std::size_t slots) {
  if (resident_ > slots) shrink(slots);
  const std::size_t kept_bytes = slots * slot_bytes_;
  if (slots < limit_) memory_.release(kept_bytes, memory_.size() - kept_bytes);
  pages_.forget_from(kept_bytes);
  memory_.keep_huge_pages_below(kept_bytes);
  limit_ = slots;
}

// The survivors move down, since the system may fill a hole in a huge page again. At most one moves for each slot lost.
void ExpertCache::shrink(std::size_t slots) {
  while (resident_ - free_.size() > slots) discard(*victim({}));
  std::erase_if(free_, [&](const Slot* slot) { return index(*slot) >= slots; });
  for (Slot& slot : resident().subspan(slots)) {
    if (slot.state == Slot::State::free) continue;
    Slot& hole = *free_.back();
    free_.pop_back();
    std::memcpy(record(hole).data(), record(slot).data(), record_bytes_);
    slot_of_[usage_.key(slot.id)] = &hole;
    hole = std::exchange(slot, {});
  }
  resident_ = slots;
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
