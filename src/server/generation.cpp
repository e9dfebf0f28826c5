#include "server/generation.hpp"

#include <fmt/format.h>

#include <system_error>
#include <utility>

#include "server/api_error.hpp"
#include "support/sizes.hpp"

namespace waste::server {

Generation::Generation(SessionPool& pool, Job job, Quota::Share& memory) : job_(std::move(job)), memory_(memory) {
  try {
    worker_ = std::jthread([this, &pool](const std::stop_token& stop) {
      try {
        run(pool, stop);
      } catch (...) {
        const std::lock_guard lock(mutex_);
        failure_ = std::current_exception();
        changed_.notify_one();
      }
    });
  } catch (const std::system_error& error) {
    throw ApiError(503, fmt::format("the server cannot start a thread: {}", error.what()));
  }
}

void Generation::run(SessionPool& pool, const std::stop_token& stop) {
  std::stop_source enough;
  const std::stop_callback pass_on(stop, [&] { enough.request_stop(); });
  bool fits = true;
  const auto spell = [&](Token token) { return job_.tokenizer.decode({&token, 1}); };

  Outcome outcome;
  {  // The session is free again before the client can send its follow-up.
    SessionPool::Lease session(pool, job_.prompt.tokens, stop);
    const auto on_event = [&](const ReplyEvent& event) {
      if (event.usage.reply_tokens == 1) session.prefilled();
      fits = fits && publish(Update::from(event, spell));
      if (!fits) enough.request_stop();
    };
    const Reply reply = session->reply_to(job_.prompt, job_.options, on_event, enough.get_token());
    outcome = {reply.reason, reply.stop_string, reply.usage};
  }
  if (!fits) refuse_for_memory();
  const std::lock_guard lock(mutex_);
  outcome_ = std::move(outcome);
  changed_.notify_one();
}

bool Generation::publish(Update update) {
  if (update.empty()) return true;
  // Logprobs are a hundred times their text, and must not crowd out the replies that have none.
  const std::uint64_t spare = update.logprobs.empty() ? 0 : memory_.quota().limit() / 8;
  if (!memory_.grow(update.memory_bytes(), spare)) return false;
  const std::lock_guard lock(mutex_);
  if (pending_.empty() || pending_.back().memory_bytes() >= 4 * kib) pending_.emplace_back();
  pending_.back().append(std::move(update));
  changed_.notify_one();
  return true;
}

void Generation::refuse_for_memory() const {
  if (memory_.amount() > memory_.quota().limit() / 4 * 3) {
    throw ApiError(400,
                   fmt::format("the reply outgrew {}; stream it, lower max_tokens or top_logprobs, or raise --max-body",
                               format_size(memory_.amount())));
  }
  throw ApiError(429, "replies that their clients have yet to read hold all the memory that they may");
}

Generation::Progress Generation::next(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [&] { return !pending_.empty() || outcome_ || failure_; });
  if (failure_ && pending_.empty()) std::rethrow_exception(failure_);
  Progress progress;
  if (!pending_.empty()) {
    progress.update = std::move(pending_.front());
    pending_.pop_front();
  }
  if (pending_.empty()) progress.outcome = outcome_;
  return progress;
}

}  // namespace waste::server
