#include "pipeline/executor/thread_team.hpp"

#include <utility>

namespace waste::pipeline {
namespace {

constexpr std::chrono::milliseconds longest_sleep(1000);

}  // namespace

void ThreadTeam::run(FunctionRef<void()> body) {
  if (running_) return body();
  std::exception_ptr failure;
  const auto lead = [&] {
    try {
      body();
    } catch (...) {
      failure = std::current_exception();
    }
    running_ = false;
    region_opened_.raise();
  };
  running_ = true;
  fork_join(lead, [this](std::size_t worker) { help(worker); });
  if (failure) std::rethrow_exception(failure);
}

void ThreadTeam::parallel_for(std::size_t tasks, FunctionRef<void(std::size_t, std::size_t)> task) {
  if (tasks <= 1 || workers_ == 1) {
    for (std::size_t index = 0; index < tasks; ++index) task(index, 0);
    return;
  }
  if (!running_) return run([&] { parallel_for(tasks, task); });

  task_ = task;
  unfinished_ = static_cast<std::ptrdiff_t>(tasks);
  for (std::size_t worker = 0, first = 0; worker < workers_; ++worker) {
    // Rounded up, so that the caller, who starts at once, always has a task.
    const std::size_t end = ((worker + 1) * tasks + workers_ - 1) / workers_;
    if (end == first) continue;
    ranges_[worker].end = end;
    ranges_[worker].unclaimed.store(static_cast<std::ptrdiff_t>(end - first), std::memory_order_release);
    first = end;
  }
  region_opened_.raise();
  take_tasks(0);
  for (auto seen = region_closed_.count(); unfinished_ > 0; seen = region_closed_.count()) {
    region_closed_.wait(seen, longest_sleep);
  }
  if (failed_.exchange(false)) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadTeam::help(std::size_t worker) {
  for (auto seen = region_opened_.count(); running_; seen = region_opened_.count()) {
    take_tasks(worker);
    region_opened_.wait(seen, longest_sleep);
  }
}

void ThreadTeam::take_tasks(std::size_t worker) {
  std::ptrdiff_t taken = 0;
  for (std::size_t i = 0; i < workers_; ++i) {
    Range& range = ranges_[(worker + i) % workers_];
    while (range.unclaimed > 0) {
      const std::ptrdiff_t left = range.unclaimed--;
      if (left <= 0) break;
      ++taken;
      try {
        if (!failed_) task_(range.end - static_cast<std::size_t>(left), worker);
      } catch (...) {
        if (!failed_.exchange(true)) failure_ = std::current_exception();
      }
    }
  }
  if (taken > 0 && unfinished_.fetch_sub(taken) == taken) region_closed_.raise();
}

}  // namespace waste::pipeline
