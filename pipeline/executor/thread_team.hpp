#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <vector>

#include "pipeline/executor/executor.hpp"
#include "pipeline/executor/signal.hpp"

namespace waste::pipeline {

/// An executor whose helpers stay in one loop for the length of run(). Each worker is dealt a range of a region's
/// tasks. It takes those in order, so that it reads memory in order and shares no counter, and then helps with the
/// others' ranges, so that a slow core holds nobody up. A region waits for its tasks, never for a helper, so helpers
/// may come late or not at all. A subclass supplies the threads.
class ThreadTeam : public Executor {
 public:
  std::size_t workers() const final { return workers_; }
  void run(FunctionRef<void()> body) final;
  void parallel_for(std::size_t tasks, FunctionRef<void(std::size_t, std::size_t)> task) final;

 protected:
  explicit ThreadTeam(std::size_t workers) : workers_(workers), ranges_(workers) {}

  /// Calls lead() on this thread, and help(worker) on others for each worker from 1. Returns when all have.
  /// Neither throws.
  virtual void fork_join(FunctionRef<void()> lead, FunctionRef<void(std::size_t)> help) = 0;

 private:
  /// The tasks before `end`, of which the last `unclaimed` are still to be had.
  struct alignas(64) Range {
    std::atomic<std::ptrdiff_t> unclaimed = 0;
    std::size_t end = 0;
  };

  void help(std::size_t worker);
  void take_tasks(std::size_t worker);

  std::size_t workers_;
  std::atomic<bool> running_ = false;

  // Written only between regions, and read only by a thread that has claimed a task.
  FunctionRef<void(std::size_t, std::size_t)> task_;
  std::vector<Range> ranges_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;

  alignas(64) std::atomic<std::ptrdiff_t> unfinished_ = 0;
  alignas(64) Signal region_opened_;
  alignas(64) Signal region_closed_;
};

}  // namespace waste::pipeline
