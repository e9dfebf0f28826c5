#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

namespace waste::pipeline {

/// Tells the processor that this is a turn of a busy wait.
inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // YIELD takes no time on a core with one thread
#endif
}

/// Wakes threads that expect a short wait. They spin, then yield the core to whoever can use it, and only then sleep.
class Signal {
 public:
  /// Take this before looking at the state that raise() announces.
  std::uint64_t count() const { return count_; }

  void raise() {
    ++count_;
    if (sleepers_ == 0) return;
    const std::lock_guard lock(mutex_);
    raised_.notify_all();
  }

  /// Returns once count() has passed `seen`, or after about `patience` asleep.
  void wait(std::uint64_t seen, std::chrono::milliseconds patience) {
    constexpr int spins = 128;
    constexpr std::chrono::milliseconds stay_awake(2);  // longer than a read of one record
    const auto passed = [&] { return count_ != seen; };
    for (int spin = 0; spin < spins && !passed(); ++spin) relax();
    if (passed()) return;
    const auto bedtime = std::chrono::steady_clock::now() + stay_awake;
    while (!passed() && std::chrono::steady_clock::now() < bedtime) std::this_thread::yield();
    if (passed()) return;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    raised_.wait_for(lock, patience, passed);
    --sleepers_;
  }

 private:
  std::atomic<std::uint64_t> count_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable raised_;
};

}  // namespace waste::pipeline
