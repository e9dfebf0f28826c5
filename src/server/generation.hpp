#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "server/reply.hpp"
#include "server/session_pool.hpp"

namespace waste::server {

/// All that the engine needs to answer a request.
struct Job {
  Prompt prompt;
  std::size_t positions = 0;
  GenerateOptions options;
  ReplyAssembler assembler;
};

/// A job running on a thread of its own. It never waits for its reader, so a slow client cannot hold up the sessions
/// that share its steps. Destruction cancels it and waits for it.
class Generation {
 public:
  Generation(SessionPool& pool, Job job);

  struct Progress {
    Update update;
    std::optional<Outcome> outcome;  ///< set with the last update
  };

  /// What has been generated since the last call, after waiting at most `patience` for something. Throws what the job
  /// threw, once all before it has been taken.
  Progress next(std::chrono::milliseconds patience);

 private:
  void run(SessionPool& pool, const std::stop_token& stop);
  void publish(Update update, std::optional<Outcome> outcome = {});

  Job job_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Progress pending_;
  std::exception_ptr failure_;
  std::jthread worker_;  ///< last, so that it ends first
};

}  // namespace waste::server
