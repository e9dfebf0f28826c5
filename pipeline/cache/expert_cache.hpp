#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "io/memory.hpp"
#include "pipeline/cache/page_backer.hpp"
#include "pipeline/cache/usage.hpp"
#include "pipeline/experts.hpp"
#include "pipeline/function_ref.hpp"

namespace waste::pipeline {

struct Slot {
  enum class State : std::uint8_t { free, loading, unchecked, checked };
  /// Why it should stay, weakest first.
  enum class Hold : std::uint8_t {
    none,
    predicted,  ///< was cached, and a coming layer may want it
    hinted,     ///< was read for a coming layer
    needed,     ///< by the current layer
  };

  ExpertId id;
  State state = State::free;
  Hold hold = Hold::none;       ///< set by ExpertCache::hold()
  bool for_generation = false;  ///< read for it, used by it since, or won from it by a higher score
  std::uint8_t drive = 0;       ///< where the record came from
};

/// What a read may displace.
struct Eviction {
  Slot::Hold strongest = Slot::Hold::none;  ///< never `needed`
  /// Once prompts have their share of the cache, generation's experts of this score or more are spared.
  float spared_score = std::numeric_limits<float>::infinity();
};

/// Fixed slots of one record each, all filled before any is reused. A slot that is loading or needed is never reused.
/// What a step calls costs the same however many slots there are. Not thread-safe.
class ExpertCache {
 public:
  static std::size_t slot_bytes(const Shape& shape) {
    return round_up(std::max<std::size_t>(shape.record_bytes, 1), io::block_bytes);
  }
  static std::size_t bookkeeping_bytes(const Shape& shape);

  ExpertCache(const Shape& shape, std::size_t slots);

  Usage& usage() { return usage_; }
  PageBacker& pages() { return pages_; }
  std::size_t capacity() const { return slots_.size(); }
  std::size_t limit() const { return limit_; }
  bool holds_everything() const { return limit_ == slot_of_.size(); }
  std::size_t free_slots() const { return limit_ - resident_ + free_.size(); }
  std::size_t cached_of(std::size_t bank) const { return cached_by_bank_[bank]; }
  std::size_t hinted() const { return hinted_; }
  /// The slots that have taken memory.
  std::span<Slot> resident() { return {slots_.data(), resident_}; }
  /// How many slots a prompt may fill whatever its experts' scores.
  std::size_t prompt_room() const;

  Slot* find(ExpertId id) { return slot_of_[usage_.key(id)]; }
  std::size_t index(const Slot& slot) const { return static_cast<std::size_t>(&slot - slots_.data()); }
  std::span<std::byte> record(const Slot& slot) const {
    return memory_.bytes().subspan(index(slot) * slot_bytes_, record_bytes_);
  }

  /// The slot that the next read should take, free or not, or null if all must stay.
  Slot* choose(const Eviction& eviction);
  /// Evicts whatever `slot` holds and marks it as loading `id`. A free one must be choose()'s last answer.
  void assign(Slot& slot, ExpertId id, bool for_generation);
  void discard(Slot& slot);
  void adopt_for_generation(Slot& slot);

  void hold(Slot& slot, Slot::Hold why);
  /// Visits the slots that are predicted or hinted, and lets go of those for which `stale` says so.
  void drop_holds(FunctionRef<bool(Slot&)> stale);

  /// To shrink, no slot may be loading or held.
  void set_limit(std::size_t slots);
  std::vector<CachedExpert> contents() const;
  /// The contents, then the best of the evicted experts, as far as the limit has room.
  std::vector<CachedExpert> worth_caching() const;

 private:
  std::size_t prompt_quota() const;
  Slot* victim(const Eviction& eviction);
  void unlink(Slot& slot);
  void shrink(std::size_t slots);

  Usage usage_;
  std::size_t record_bytes_;
  std::size_t slot_bytes_;
  io::Memory memory_;
  PageBacker pages_;
  std::vector<Slot> slots_;
  std::vector<Slot*> slot_of_;  ///< by Usage::key()
  std::vector<std::size_t> cached_by_bank_;
  std::vector<Slot*> free_;        ///< of the resident slots
  std::vector<Slot*> held_ahead_;  ///< includes every slot that is predicted or hinted, once
  std::vector<bool> is_held_ahead_;
  /// The slots last let go of. What a prompt or a wrong hint has finished with is too rare for a sample to find.
  std::array<std::size_t, 32> let_go_{};
  std::size_t lettings_go_ = 0;
  std::size_t hand_ = 0;  ///< where the next sample starts
  std::size_t limit_;
  std::size_t resident_ = 0;
  std::size_t for_generation_ = 0;
  std::size_t hinted_ = 0;
};

}  // namespace waste::pipeline
