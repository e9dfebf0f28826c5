#include "pipeline/fetch/drives.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace waste::pipeline {

DriveSet Drives::holding(const Copies& copies, std::uint64_t end_offset) {
  DriveSet drives;
  for (std::size_t drive = 0; drive < copies.size(); ++drive) {
    drives[drive] = copies[drive] && copies[drive]->size() >= end_offset;
  }
  if (drives.none()) {
    drives.set(std::ranges::find_if(copies, [](const auto& copy) { return copy != nullptr; }) - copies.begin());
  }
  return drives;
}

// A drive too slow to be chosen is measured again now and then, at a cost of at most one part in a hundred.
bool Drives::Drive::is_due_a_trial(std::size_t bytes, Clock::time_point now) const {
  constexpr double reads_between_trials = 100;
  return queued_bytes == 0 && seconds(now - mark) > reads_between_trials * time_for(bytes);
}

std::size_t Drives::choose(DriveSet candidates, std::size_t bytes, Clock::time_point now) const {
  std::size_t best = 0;
  std::pair best_cost{std::numeric_limits<double>::infinity(), std::size_t{0}};
  for (std::size_t index = 0; index < max_drives; ++index) {
    if (!candidates[index]) continue;
    const Drive& drive = drives_[index];
    if (drive.is_due_a_trial(bytes, now)) return index;
    // One that is still on its first read may be very slow.
    const double finish_s =
        drive.recent_bytes > 0 ? drive.time_for(drive.queued_bytes + bytes) : std::numeric_limits<double>::max();
    if (const std::pair cost{finish_s, drive.queued_bytes}; cost < best_cost) {
      best = index;
      best_cost = cost;
    }
  }
  return best;
}

void Drives::begin_read(std::size_t drive, std::size_t bytes, Clock::time_point now) {
  Drive& state = drives_[drive];
  // Or one stall, such as waking from sleep, would outweigh dozens of trials.
  if (count() > 1 && state.is_due_a_trial(bytes, now)) {
    constexpr double weight_of_the_past = 1.0 / 64;
    state.recent_s *= weight_of_the_past;
    state.recent_bytes *= weight_of_the_past;
  }
  if (state.queued_bytes == 0) state.mark = now;
  state.queued_bytes += bytes;
  ++state.queued_reads;
}

void Drives::end_read(std::size_t drive, std::size_t bytes, bool delivered, Clock::time_point now) {
  constexpr double fade = 15.0 / 16;
  Drive& state = drives_[drive];
  state.queued_bytes -= bytes;
  --state.queued_reads;
  if (!delivered) return;
  state.recent_s = state.recent_s * fade + seconds(now - std::exchange(state.mark, now));
  state.recent_bytes = state.recent_bytes * fade + static_cast<double>(bytes);
}

void Drives::penalise(std::size_t drive) {
  constexpr double penalty_s = 0.01;
  drives_[drive].recent_s += penalty_s;
  drives_[drive].recent_bytes = std::max(drives_[drive].recent_bytes, double{1 << 20});
}

bool Drives::runs_short(std::size_t drive) const {
  constexpr std::size_t least_bytes = std::size_t{1} << 20;
  // From a completion until the drive has the next read under way. With every core computing, the thread that submits
  // it may wait for a whole time slice.
  constexpr double turnaround_s = 3e-3;
  const Drive& state = drives_[drive];
  return state.queued_reads < 2 || state.queued_bytes < least_bytes ||
         (state.recent_bytes > 0 && state.time_for(state.queued_bytes) < turnaround_s);
}

bool Drives::any_runs_short(DriveSet drives) const {
  for (std::size_t drive = 0; drive < max_drives; ++drive) {
    if (drives[drive] && present_[drive] && runs_short(drive)) return true;
  }
  return false;
}

double Drives::service_s(std::size_t bytes) const {
  double bytes_per_s = 0;
  for (const Drive& drive : drives_) {
    if (drive.recent_s > 0) bytes_per_s += drive.recent_bytes / drive.recent_s;
  }
  return bytes_per_s > 0 ? static_cast<double>(bytes) / bytes_per_s : 0;
}

}  // namespace waste::pipeline
