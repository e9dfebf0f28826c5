#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>

#include "pipeline/routing.hpp"

namespace waste::pipeline {

/// How far the current layer has come: all that the fetch stage and the workers share. Jobs enter the ready queue, and
/// leave the merge queue, in order. Between begin() and its next call every member may be used without the lock,
/// unless it says otherwise.
class LayerProgress {
 public:
  explicit LayerProgress(const Shape& shape);

  /// No worker may be running.
  void begin(std::span<Job> layer_jobs);

  /// The parts that workers share a phase's products in, each a tile of rows.
  std::uint32_t parts_in(Job::Phase phase) const;
  /// Offers a phase to the workers. A check is one part more, and the first.
  void open(Job& job, Job::Phase phase, bool with_check = false) const;

  /// The jobs that have had a place in the ready queue and are not merged.
  std::span<Job> window() const;
  /// For a job in the window: whether it has its record and room for its results, and is not computed.
  bool runnable(const Job& job) const;
  /// Whether some job can be computed or merged without another read, or all are merged.
  bool can_proceed() const;
  bool over() const { return failed_ || merged == jobs.size(); }

  /// Keeps the first error. These two need the lock.
  void fail(const std::exception_ptr& error);
  const std::exception_ptr& failure() const { return failure_; }

  std::span<Job> jobs;
  std::atomic<std::size_t> admitted = 0;  ///< have had a place in the ready queue
  std::atomic<std::size_t> merged = 0;
  std::atomic<bool> may_read = true;  ///< false in the computing turns of a serial pipeline
  /// The fetch stage lacks a slot or a place, and must be advanced when a job starts, is computed or is merged.
  std::atomic<bool> fetch_waits = false;
  std::atomic<std::size_t> started = 0;  ///< have left the ready queue for the merge queue, in any order
  std::atomic<std::size_t> computed = 0;

 private:
  std::uint32_t up_parts_;
  std::uint32_t down_parts_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
};

}  // namespace waste::pipeline
