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
  tasks_ = static_cast<std::ptrdiff_t>(tasks);
  unfinished_ = tasks_;
  unclaimed_ = tasks_;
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
  while (unclaimed_ > 0) {
    const std::ptrdiff_t left = unclaimed_--;
    if (left <= 0) break;
    ++taken;
    try {
      if (!failed_) task_(static_cast<std::size_t>(tasks_ - left), worker);
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }
  if (taken > 0 && unfinished_.fetch_sub(taken) == taken) region_closed_.raise();
}

}  // namespace waste::pipeline
