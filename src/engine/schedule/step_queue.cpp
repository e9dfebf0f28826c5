#include "engine/schedule/step_queue.hpp"

#include <algorithm>
#include <utility>

#include "support/fail.hpp"

namespace waste::engine {

StepQueue::StepQueue(std::size_t most_members, RunStep run_step) : run_step_(std::move(run_step)) {
  waiting_.reserve(most_members);
  running_.reserve(most_members);
}

void StepQueue::refuse_reentry() const {
  if (holder_ != std::this_thread::get_id()) return;
  fail(ErrorCode::invalid_argument, "a callback that runs inside a step cannot use the same engine");
}

StepQueue::Turn StepQueue::take_turn(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  refuse_reentry();
  const void* ticket = &lock;
  turns_.push_back(ticket);
  const bool granted = changed_.wait(
      lock, stop, [&] { return !busy() && turns_.front() == ticket && (waiting_.empty() || stepped_last_); });
  std::erase(turns_, ticket);
  if (!granted) {
    changed_.notify_all();
    throw pipeline::Cancelled();
  }
  holder_ = std::this_thread::get_id();
  stepped_last_ = false;
  return {this, [](StepQueue* queue) {
            const std::lock_guard guard(queue->mutex_);
            queue->holder_ = {};
            queue->changed_.notify_all();
          }};
}

StepQueue::Membership StepQueue::join() {
  const std::lock_guard lock(mutex_);
  ++members_;
  return {this, [](StepQueue* queue) {
            const std::lock_guard guard(queue->mutex_);
            --queue->members_;
            queue->changed_.notify_all();
          }};
}

void StepQueue::step(NextToken& next) {
  std::unique_lock lock(mutex_);
  refuse_reentry();
  waiting_.push_back(&next);
  while (!next.started) {
    changed_.wait(lock, next.stop, [&] { return next.started || step_may_start(); });
    changed_.wait_for(lock, next.stop, patience_,
                      [&] { return next.started || !step_may_start() || waiting_.size() >= members_; });
    if (next.started) break;
    if (next.stop.stop_requested()) {
      std::erase(waiting_, &next);
      changed_.notify_all();
      throw pipeline::Cancelled();
    }
    if (step_may_start()) lead(lock);
  }
  changed_.wait(lock, [&] { return next.done; });
  if (next.error) std::rethrow_exception(next.error);
}

void StepQueue::lead(std::unique_lock<std::mutex>& lock) {
  holder_ = std::this_thread::get_id();
  running_.swap(waiting_);
  for (NextToken* next : running_) next->started = true;
  lock.unlock();

  const Clock::time_point start = Clock::now();
  std::exception_ptr error;
  try {
    run_step_(running_);
  } catch (...) {
    error = std::current_exception();
  }

  lock.lock();
  patience_ = std::clamp<Clock::duration>((Clock::now() - start) / 4, std::chrono::milliseconds(1),
                                          std::chrono::milliseconds(100));
  for (NextToken* next : running_) {
    next->error = error;
    next->done = true;
  }
  running_.clear();
  holder_ = {};
  stepped_last_ = true;
  changed_.notify_all();
}

}  // namespace waste::engine
