#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <thread>
#include <vector>

#include "engine/schedule/slicer.hpp"

namespace waste::engine {

/// Lets many threads share one model, which does one thing at a time: a generation step for all who wait for one, a
/// slice of prompts, or somebody's short exclusive turn. Whichever waiting thread finds the model free runs what is
/// due, for whomever it is. While there is other work, generation has a fifth of the time, in frequent bursts.
class StepQueue {
 public:
  /// They put errors with the requests that they concern. What they throw goes to all.
  struct Work {
    std::function<void(std::span<NextToken* const>, bool prompts_wait)> run_step;
    std::function<void(Slice&)> run_slice;
  };

  /// These end what they stand for when destroyed.
  using Turn = std::unique_ptr<StepQueue, void (*)(StepQueue*)>;
  using Membership = std::unique_ptr<StepQueue, void (*)(StepQueue*)>;
  struct Withdraw {
    StepQueue* queue;
    void operator()(PromptStep* step) const { queue->withdraw(*step); }
  };
  using Enrolment = std::unique_ptr<PromptStep, Withdraw>;

  StepQueue(std::size_t sessions, Slicer slicer, Work work);

  const Slicer& slicer() const { return slicer_; }

  /// Throws pipeline::Cancelled if asked to stop while waiting.
  Turn take_turn(const std::stop_token& stop = {});
  /// Null unless sessions have left the model alone for `quiet`. Its holder should end it once is_wanted().
  Turn take_idle_turn(std::chrono::milliseconds quiet);
  bool is_wanted() const;
  /// Throws if the calling thread has a turn, in which waiting for the model would never end.
  void refuse_reentry() const;

  /// Announces a run of step() calls, for which steps will wait briefly so as to be shared.
  Membership join();
  /// Returns when a step has served `next`. Throws its error, or pipeline::Cancelled, unstarted.
  void step(NextToken& next);

  /// Lets the slices of `step`, which is unfinished, be run by any thread.
  Enrolment enrol(PromptStep& step);
  /// Waits until the step is further than `done`, a share of its work, and returns how far: 1 once it has finished or
  /// failed. Returns `done` if asked to stop first.
  double advance(const Enrolment& step, double done, const std::stop_token& stop);

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;
  enum class Due { nothing, turn, step, slice };

  /// Runs what is due until `satisfied`. False if asked to stop before that.
  bool serve(Lock& lock, const std::stop_token& stop, pipeline::FunctionRef<bool()> satisfied);
  /// Sets `until` if the answer is nothing only until then.
  Due due(std::optional<Clock::time_point>& until) const;
  void lead_step(Lock& lock);
  void lead_slice(Lock& lock);
  void withdraw(PromptStep& step);

  void occupy();
  /// Returns the seconds since occupy().
  double vacate();
  void credit_generation(double others_s);
  void notify();
  void require_outside_turn() const;
  bool has_other_work() const { return !turns_.empty() || !prompts_.empty(); }

  Slicer slicer_;
  Work work_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::size_t changes_ = 0;

  std::thread::id holder_;  ///< of whatever the model is doing
  Clock::time_point occupied_at_;
  Clock::time_point vacated_at_;

  std::size_t members_ = 0;
  std::size_t present_ = 0;      ///< members that were in the last step, or waiting at its end
  std::size_t short_steps_ = 0;  ///< steps in a row that some member has missed
  std::vector<NextToken*> waiting_;
  std::vector<NextToken*> running_;
  Clock::duration patience_{};      ///< how long a step waits for members who are still sampling or writing
  Clock::time_point gather_until_;  ///< when that wait ends
  double usual_step_s_ = 0;         ///< with no prompt in between; 0 if unknown
  double credit_s_ = 0;             ///< generation goes first while this is above 0
  double since_step_s_ = 0;         ///< the time that others have had since the last step

  std::vector<const void*> turns_;
  double turn_credit_s_ = 0;  ///< turns go before slices while this is not below 0
  std::vector<PromptStep*> prompts_;
  Slice slice_;
  bool is_slicing_ = false;
};

}  // namespace waste::engine
