#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>

#include "pipeline/experts.hpp"
#include "pipeline/trace/tracer.hpp"

namespace waste::pipeline {

inline constexpr std::size_t max_drives = 64;
using DriveSet = std::bitset<max_drives>;

/// Measures each drive's speed, and sends a read where it will finish first.
class Drives {
 public:
  /// The drives whose copy reaches `end_offset`; if none does, the first copy, for the read to fail on.
  static DriveSet holding(const Copies& copies, std::uint64_t end_offset);

  /// `candidates` is not empty.
  std::size_t choose(DriveSet candidates, std::size_t bytes, Clock::time_point now) const;
  void begin_read(std::size_t drive, std::size_t bytes, Clock::time_point now);
  /// `delivered` is false for a read that failed or was cancelled, which says nothing of speed.
  void end_read(std::size_t drive, std::size_t bytes, bool delivered, Clock::time_point now);
  /// Makes a drive that failed a read look slower.
  void penalise(std::size_t drive);

  /// Tells of drives that have files.
  void note_present(DriveSet drives) { present_ |= drives; }
  std::size_t count() const { return present_.count(); }
  /// Whether the drive may fall idle unless it is given a read now. More than that would only hold up the next demand.
  bool runs_short(std::size_t drive) const;
  bool any_runs_short(DriveSet drives) const;

  /// The time that all drives together need for this much. 0 until measured.
  double service_s(std::size_t bytes) const;

 private:
  struct Drive {
    std::size_t queued_bytes = 0;
    std::size_t queued_reads = 0;
    Clock::time_point mark;  ///< its last completion, or when it last left idleness
    double recent_s = 0;     ///< busy time and bytes, both fading
    double recent_bytes = 0;

    double time_for(std::size_t bytes) const {
      return recent_bytes > 0 ? static_cast<double>(bytes) * recent_s / recent_bytes : 0;
    }
    bool is_due_a_trial(std::size_t bytes, Clock::time_point now) const;
  };

  std::array<Drive, max_drives> drives_;
  DriveSet present_ = 1;
};

}  // namespace waste::pipeline
