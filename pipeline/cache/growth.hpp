#pragma once

#include <algorithm>
#include <cstddef>

namespace waste::pipeline {

/// Decides when the cache may take fresh memory instead of evicting. Touching it is normally quick, and then the
/// answer is always yes. But a virtual machine whose host backs pages on first use can take a dozen reads' time over
/// one slot, on a core that would be computing. Where a slot is dearer than a read, the cache grows at once only to
/// `free_slots`, and beyond that as re-reading evicted experts shows that more would pay: a short run is spared the
/// cost, and a long one still fills its budget.
class Growth {
 public:
  Growth(std::size_t slot_bytes, std::size_t free_slots)
      : cheap_touch_s_(static_cast<double>(slot_bytes) / cheap_bytes_per_s), free_slots_(free_slots) {}

  bool allowed(std::size_t resident_slots) const {
    return resident_slots < free_slots_ || touch_s_ <= std::max({cheap_touch_s_, read_s_, credit_s_});
  }

  void note_touch(double seconds) { touch_s_ += (seconds - touch_s_) / 2; }

  /// `service_s` is the disk's recent time for a record. Touching holds reads up, and would so justify itself; the
  /// figure is believed only after a run of reads into old slots.
  void note_read(bool into_fresh_slot, bool is_reread, double service_s) {
    reads_since_growth_ = into_fresh_slot ? 0 : reads_since_growth_ + 1;
    if (reads_since_growth_ >= settling_reads) read_s_ = service_s;
    if (is_reread) credit_s_ += read_s_ * share_of_rereading;
    if (into_fresh_slot) credit_s_ = std::max(0.0, credit_s_ - touch_s_);
  }

 private:
  static constexpr double cheap_bytes_per_s = 1.5e9;
  static constexpr std::size_t settling_reads = 96;
  static constexpr double share_of_rereading = 0.125;

  double cheap_touch_s_;
  std::size_t free_slots_;
  double touch_s_ = 0;
  double read_s_ = 0;
  double credit_s_ = 0;
  std::size_t reads_since_growth_ = 0;
};

}  // namespace waste::pipeline
