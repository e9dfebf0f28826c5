#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "pipeline/executor/signal.hpp"
#include "pipeline/trace/stages.hpp"
#include "pipeline/trace/tracer.hpp"

namespace waste::pipeline {

/// Adds up the time for which a condition holds. Thread-safe.
class Stopwatch {
 public:
  void set(bool running) {
    for (std::int64_t state = state_; is_running(state) != running;) {
      if (state_.compare_exchange_weak(state, running ? state - 2 * now() + 1 : state + 2 * now() - 1)) return;
    }
  }
  double total_s() const {
    const std::int64_t state = state_;
    return seconds(Clock::duration(is_running(state) ? (state - 1) / 2 + now() : state / 2));
  }

 private:
  static bool is_running(std::int64_t state) { return state % 2 != 0; }
  static std::int64_t now() { return Clock::now().time_since_epoch().count(); }

  /// Twice the total in ticks. While it runs: less twice the time when it started, plus 1.
  std::atomic<std::int64_t> state_ = 0;
};

/// The lock under which the cache and the reads are decided, and the measurements that the stages share. Workers claim
/// and finish their tasks without it. It is never held while computing, reading or predicting.
class Monitor {
 public:
  using Lock = std::unique_lock<Monitor>;

  explicit Monitor(Tracer* timeline) : tracer(timeline) {
    for (const char* name : stage_names) stats.stages.push_back({name});
  }

  /// Spins first: a decision takes less time than going to sleep.
  void lock() {
    for (int spin = 0; spin < 256; ++spin) {
      if (mutex_.try_lock()) return;
      relax();
    }
    mutex_.lock();
  }
  bool try_lock() { return mutex_.try_lock(); }
  void unlock() { mutex_.unlock(); }

  void announce() { changed_.raise(); }
  /// Take this before looking at the state that announce() tells of.
  std::uint64_t announcements() const { return changed_.count(); }
  /// Returns at the next announce(), or when it is time to look for a cancellation.
  void wait(std::uint64_t seen) { changed_.wait(seen, std::chrono::milliseconds(10)); }
  /// The same, letting go of the lock meanwhile.
  void wait(Lock& held) {
    const auto seen = announcements();
    held.unlock();
    wait(seen);
    held.lock();
  }

  StageStats& stage(Stage which) { return stats.stages[static_cast<std::size_t>(which)]; }

  /// Needs no lock.
  void note_queue(Stage which, std::size_t length) {
    constexpr std::array names{"hints", "fetch queue", "ready queue", "experts in progress", "merge queue"};
    const auto index = static_cast<std::size_t>(which);
    for (std::size_t peak = peaks_[index]; length > peak && !peaks_[index].compare_exchange_weak(peak, length);) {
    }
    if (tracer != nullptr && traced_[index].exchange(length) != length) tracer->queue_length(names[index], length);
  }

  /// `stats`, with what the stopwatches and the queues' peaks show now.
  const PipelineStats& current_stats() {
    stats.io_wait_s = stage(Stage::decode).blocked_s = starved.total_s();
    stage(Stage::fetch).busy_s = reading.total_s();
    stage(Stage::fetch).blocked_s = demand_held.total_s();
    stage(Stage::merge).blocked_s = merge_held.total_s();
    for (std::size_t index = 0; index < peaks_.size(); ++index) stats.stages[index].peak_queue = peaks_[index];
    return stats;
  }

  Tracer* const tracer;
  PipelineStats stats;  ///< an expert counts once a layer, however many tokens chose it
  Stopwatch starved;    ///< nothing can be computed until a read finishes
  Stopwatch reading;
  Stopwatch demand_held;
  Stopwatch merge_held;

 private:
  std::mutex mutex_;
  Signal changed_;
  std::array<std::atomic<std::size_t>, stage_names.size()> peaks_{};
  std::array<std::atomic<std::size_t>, stage_names.size()> traced_{};
};

}  // namespace waste::pipeline
