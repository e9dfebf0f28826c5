#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "io/memory.hpp"
#include "pipeline/cache/growth.hpp"
#include "pipeline/cache/usage.hpp"
#include "pipeline/experts.hpp"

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
  Hold hold = Hold::none;
  bool for_prompt = false;  ///< read for a prompt, and not used by generation since
  std::uint8_t drive = 0;   ///< where the record came from
};

/// What a read may displace.
struct Eviction {
  Slot::Hold strongest = Slot::Hold::none;  ///< never `needed`
  bool for_prompt = false;
  /// The batch sweeps through most experts: reuse the prompt's own slots before touching fresh memory.
  bool sweeping = false;
  /// Nothing can happen without this read, so generation's share of the cache is not spared.
  bool last_resort = false;
  /// Fresh memory is taken only as Growth allows. A preload takes it whatever it costs.
  bool paced = false;
};

/// Fixed slots of one record each. A slot that is loading or needed is never reused. Not thread-safe.
class ExpertCache {
 public:
  static std::size_t slot_bytes(const Shape& shape) {
    return round_up(std::max<std::size_t>(shape.record_bytes, 1), io::block_bytes);
  }
  static std::size_t bookkeeping_bytes(const Shape& shape);

  ExpertCache(const Shape& shape, std::size_t slots);

  Usage& usage() { return usage_; }
  std::size_t capacity() const { return slots_.size(); }
  std::size_t limit() const { return limit_; }
  bool holds_everything() const { return limit_ == slot_of_.size(); }
  std::size_t free_slots() const { return limit_ - occupied_; }
  /// The slots that have taken memory.
  std::span<Slot> resident() { return {slots_.data(), resident_}; }
  /// How many slots a prompt may fill.
  std::size_t prompt_room() const;

  Slot* find(ExpertId id) { return slot_of_[usage_.key(id)]; }
  std::size_t index(const Slot& slot) const { return static_cast<std::size_t>(&slot - slots_.data()); }
  std::span<std::byte> record(const Slot& slot) const {
    return memory_.bytes().subspan(index(slot) * slot_bytes_, record_bytes_);
  }

  /// The slot that the next read should take, free or not, or null if all must stay.
  Slot* choose(const Eviction& eviction);
  /// Evicts whatever `slot` holds and marks it as loading `id`. `read_s` is the disk's recent time for a record.
  void assign(Slot& slot, ExpertId id, bool for_prompt, double read_s = 0);
  void discard(Slot& slot);
  void adopt_for_generation(Slot& slot);

  /// To shrink, no slot may be loading or held.
  void set_limit(std::size_t slots);
  std::vector<CachedExpert> contents() const;
  /// The contents, then the best of the evicted experts, as far as the limit has room.
  std::vector<CachedExpert> worth_caching() const;

 private:
  std::size_t prompt_quota() const;
  void grow_into(const Slot& slot);
  void move_below(std::size_t end);

  Usage usage_;
  Growth growth_;
  std::size_t record_bytes_;
  std::size_t slot_bytes_;
  io::Memory memory_;
  std::vector<Slot> slots_;
  std::vector<Slot*> slot_of_;  ///< by Usage::key()
  std::vector<bool> was_read_;  ///< likewise
  std::size_t limit_;
  std::size_t resident_ = 0;
  std::size_t occupied_ = 0;
  std::size_t for_generation_ = 0;
};

}  // namespace waste::pipeline
