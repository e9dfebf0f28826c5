#pragma once

#include <algorithm>
#include <cstddef>

namespace waste::pipeline {

/// Decides when the cache may take fresh memory instead of evicting. Touching it is normally far quicker than a read,
/// and then the answer is always yes. But a virtual machine whose host backs pages on first use can take a dozen reads'
/// time over one slot. There the cache grows at once only to `free_slots`, and beyond that as re-reading evicted
/// experts shows that more would pay: a short run is spared the cost, and a long one still fills its budget.
class Growth {
 public:
  explicit Growth(std::size_t free_slots) : free_slots_(free_slots) {}

  /// `read_s` is the disk's time for a record, or 0 if unknown.
  bool allowed(std::size_t resident_slots, double read_s) const {
    return resident_slots < free_slots_ || read_s == 0 || touch_s_ <= hidden_reads * read_s || credit_s_ >= touch_s_;
  }

  void note_touch(double seconds) { touch_s_ += (seconds - touch_s_) / 2; }
  void note_growth() { credit_s_ = std::max(0.0, credit_s_ - touch_s_); }
  void note_reread(double read_s) { credit_s_ += read_s * share_of_rereading; }

 private:
  /// While a slot is touched the disk works through its queue, so a few reads' time costs nothing.
  static constexpr double hidden_reads = 3;
  static constexpr double share_of_rereading = 0.125;

  std::size_t free_slots_;
  double touch_s_ = 0;
  double credit_s_ = 0;
};

}  // namespace waste::pipeline
