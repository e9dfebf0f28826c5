#pragma once

#include <cstddef>
#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "server/reply.hpp"
#include "server/session_pool.hpp"

namespace waste::server {

struct JobPrompt {
  Prompt prompt;
  std::size_t positions = 0;
  std::size_t added_tokens = 0;  ///< at its start, which the client did not send and an echo leaves out
  std::string echo{};
};

/// All that the engine needs to answer a request.
struct Job {
  std::vector<JobPrompt> prompts{};
  std::size_t choices = 1;  ///< for each prompt
  bool is_raw = false;
  bool echoes = false;
  GenerateOptions options{};
};

struct JobHooks {
  std::function<void(Update)> on_update;
  std::function<void(PromptProgress)> on_progress;
};

/// Writes the job's choices one after another, and adds each to `outcome`. A stop request ends it, perhaps by throwing
/// ErrorCode::cancelled. Its session is free again when it returns.
void run_job(const Job& job, const Engine& engine, SessionPool& pool, const JobHooks& hooks, Outcome& outcome,
             const std::stop_token& stop);

}  // namespace waste::server
