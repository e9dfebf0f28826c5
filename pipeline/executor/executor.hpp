#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "pipeline/function_ref.hpp"

namespace waste::pipeline {

/// The compute threads of one engine. One caller at a time, who takes part as a worker.
class Executor {
 public:
  virtual ~Executor() = default;

  virtual std::size_t workers() const = 0;

  /// Runs `body` on the calling thread with the workers awake, so that its many short regions do not wake them anew.
  virtual void run(FunctionRef<void()> body) = 0;

  /// Calls task(index, worker) for each index below `tasks`, with worker < workers(), and returns when all have.
  /// Not reentrant. The first exception is rethrown.
  virtual void parallel_for(std::size_t tasks, FunctionRef<void(std::size_t, std::size_t)> task) = 0;
};

/// A oneTBB arena of no more threads than oneTBB allows the process, pinned to `cpus` unless that is empty.
/// Throws io::Error if the system will not start that many.
std::unique_ptr<Executor> make_tbb_executor(std::size_t threads, std::span<const int> cpus = {});

}  // namespace waste::pipeline
