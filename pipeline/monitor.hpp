#pragma once

#include <algorithm>
#include <array>
#include <mutex>

#include "pipeline/executor/signal.hpp"
#include "pipeline/trace/stages.hpp"
#include "pipeline/trace/tracer.hpp"

namespace waste::pipeline {

/// Adds up the time for which a condition holds.
class Stopwatch {
 public:
  void set(bool running) {
    if (running == running_) return;
    const auto now = Clock::now();
    if (running_) total_s_ += seconds(now - since_);
    since_ = now;
    running_ = running;
  }
  double total_s() const { return total_s_ + (running_ ? seconds(Clock::now() - since_) : 0); }

 private:
  bool running_ = false;
  Clock::time_point since_;
  double total_s_ = 0;
};

/// The one lock under which the stages make their decisions, and the measurements that they share under it.
/// It is never held while computing, reading or predicting.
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
  void unlock() { mutex_.unlock(); }

  void announce() { changed_.raise(); }

  /// Lets go of the lock until the next announce(), or until it is time to look for a cancellation.
  void wait(Lock& held) {
    const auto seen = changed_.count();
    held.unlock();
    changed_.wait(seen, std::chrono::milliseconds(10));
    held.lock();
  }

  StageStats& stage(Stage which) { return stats.stages[static_cast<std::size_t>(which)]; }

  void note_queue(Stage which, std::size_t length) {
    constexpr std::array names{"hints", "fetch queue", "ready queue", "experts in progress", "merge queue"};
    const auto index = static_cast<std::size_t>(which);
    if (length == lengths_[index]) return;
    lengths_[index] = length;
    stage(which).peak_queue = std::max(stage(which).peak_queue, length);
    if (tracer != nullptr) tracer->queue_length(names[index], length);
  }

  /// `stats`, with what the stopwatches show now.
  const PipelineStats& current_stats() {
    stats.io_wait_s = stage(Stage::decode).blocked_s = starved.total_s();
    stage(Stage::fetch).busy_s = reading.total_s();
    stage(Stage::fetch).blocked_s = demand_held.total_s();
    stage(Stage::merge).blocked_s = merge_held.total_s();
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
  std::array<std::size_t, stage_names.size()> lengths_{};
};

}  // namespace waste::pipeline
