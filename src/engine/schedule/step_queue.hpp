#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <thread>
#include <vector>

#include "model/step.hpp"
#include "waste/tokenizer.hpp"

namespace waste::engine {

/// One sequence's part in a generation step.
struct NextToken {
  model::Position position;
  Token token = 0;
  std::span<float> logits;
  std::stop_token stop;

  // Set by the queue.
  bool started = false;
  bool done = false;
  std::exception_ptr error;
};

/// Lets many threads share one model. Turns are exclusive and come in order of asking; generation steps alternate
/// with them, and whichever waiting thread finds the model free runs a step for all.
class StepQueue {
 public:
  using RunStep = std::function<void(std::span<NextToken* const>)>;

  /// Both end what they stand for when destroyed.
  using Turn = std::unique_ptr<StepQueue, void (*)(StepQueue*)>;
  using Membership = std::unique_ptr<StepQueue, void (*)(StepQueue*)>;

  StepQueue(std::size_t most_members, RunStep run_step);

  /// Throws pipeline::Cancelled if asked to stop while waiting.
  Turn take_turn(const std::stop_token& stop = {});

  /// Announces a run of step() calls, for which steps will wait briefly so as to be shared.
  Membership join();
  /// Returns when a step has served `next`. Rethrows that step's error, or throws pipeline::Cancelled, unstarted.
  void step(NextToken& next);

 private:
  using Clock = std::chrono::steady_clock;

  bool busy() const { return holder_ != std::thread::id(); }
  bool step_may_start() const { return !busy() && (turns_.empty() || !stepped_last_); }
  void refuse_reentry() const;
  void lead(std::unique_lock<std::mutex>& lock);

  RunStep run_step_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::thread::id holder_;  ///< of the turn or the step in progress, if there is one
  bool stepped_last_ = false;
  std::size_t members_ = 0;
  Clock::duration patience_{};  ///< how long a step waits for members who are still sampling or writing
  std::vector<const void*> turns_;
  std::vector<NextToken*> waiting_;
  std::vector<NextToken*> running_;
};

}  // namespace waste::engine
