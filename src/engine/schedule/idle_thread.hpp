#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>

namespace waste::engine {

/// Does an engine's chores at intervals, since no caller's thread is there to do them while it is idle.
class IdleThread {
 public:
  /// `chores` should return soon after its token is stopped. If it throws, it is tried again at the next interval.
  IdleThread(std::chrono::milliseconds interval, std::function<void(const std::stop_token&)> chores);
  IdleThread(const IdleThread&) = delete;
  IdleThread& operator=(const IdleThread&) = delete;
  ~IdleThread();

 private:
  std::stop_source stop_;
  std::mutex mutex_;
  std::condition_variable_any stopped_;
  std::thread thread_;
};

}  // namespace waste::engine
