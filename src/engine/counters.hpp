#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

#include "waste/stats.hpp"

namespace waste::engine {

/// What an engine counts: its work, and its sessions. Thread-safe.
class Counters {
 public:
  explicit Counters(std::size_t session_limit) : session_limit_(session_limit) {}

  void add(std::uint64_t Stats::* counter, std::uint64_t amount);
  void add_prompt_step(std::size_t rows, double seconds);
  void add_generation_step(std::size_t rows, double seconds);
  Stats totals() const;

  /// Counts a session until the result is destroyed. Throws if none is left.
  std::shared_ptr<void> admit_session();

 private:
  mutable std::mutex mutex_;
  Stats stats_;
  std::size_t session_limit_;
  std::size_t sessions_ = 0;
};

}  // namespace waste::engine
