#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "server/http/quota.hpp"
#include "server/reply.hpp"
#include "server/session_pool.hpp"

namespace waste::server {

/// All that the engine needs to answer a request.
struct Job {
  Prompt prompt;
  std::size_t positions = 0;
  GenerateOptions options;
  Tokenizer tokenizer;
};

/// A job running on a thread of its own. It never waits for its reader, so a slow client cannot hold up the sessions
/// that share its steps. Destruction cancels it and waits for it.
class Generation {
 public:
  /// Each update's memory_bytes() are added to `memory`, for the reader to give back. The job fails if there is no
  /// room.
  Generation(SessionPool& pool, Job job, Quota::Share& memory);

  struct Progress {
    Update update;
    std::optional<Outcome> outcome;  ///< set with the last update
  };

  /// The next few KiB of the reply, after waiting at most `patience` for something. Throws what the job threw, once all
  /// before it has been taken.
  Progress next(std::chrono::milliseconds patience);

 private:
  void run(SessionPool& pool, const std::stop_token& stop);
  /// False if there is no room for it.
  bool publish(Update update);
  [[noreturn]] void refuse_for_memory() const;

  Job job_;
  Quota::Share& memory_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Update> pending_;
  std::optional<Outcome> outcome_;
  std::exception_ptr failure_;
  std::jthread worker_;  ///< last, so that it ends first
};

}  // namespace waste::server
