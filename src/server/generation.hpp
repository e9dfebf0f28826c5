#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "server/http/quota.hpp"
#include "server/job.hpp"
#include "server/served_model.hpp"

namespace waste::server {

/// A job running on a thread of its own. It never waits for its reader, so a slow client cannot hold up the sessions
/// that share its steps. Destruction cancels it and waits for it.
class Generation {
 public:
  /// Each update's memory_bytes() are added to `memory`, for the reader to give back. The job fails if there is no
  /// room. `outcome` is complete once the job has ended, and has what was done if it was cancelled.
  Generation(ServedModel& model, Job job, Quota::Share& memory, Outcome& outcome);

  struct News {
    Update update;
    PromptProgress prompt;
    bool is_last = false;
  };

  /// The next few KiB of the reply, after waiting at most `patience` for something. Throws what the job threw, once all
  /// before it has been taken.
  News next(std::chrono::milliseconds patience);

 private:
  void run(ServedModel& model, Outcome& outcome, const std::stop_token& stop);
  /// False if there is no room for it.
  bool publish(Update update);
  [[noreturn]] void refuse_for_memory() const;

  Job job_;
  Quota::Share& memory_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Update> pending_;
  PromptProgress prompt_;
  bool has_ended_ = false;
  std::exception_ptr failure_;
  std::jthread worker_;  ///< last, so that it ends first
};

}  // namespace waste::server
