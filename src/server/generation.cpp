#include "server/generation.hpp"

#include <fmt/format.h>

#include <system_error>
#include <utility>

#include "server/api_error.hpp"
#include "support/sizes.hpp"

namespace waste::server {

Generation::Generation(ServedModel& model, Job job, Quota::Share& memory, Outcome& outcome)
    : job_(std::move(job)), memory_(memory) {
  try {
    worker_ = std::jthread([this, &model, &outcome](const std::stop_token& stop) {
      std::exception_ptr failure;
      try {
        run(model, outcome, stop);
      } catch (...) {
        failure = std::current_exception();
      }
      const std::lock_guard lock(mutex_);
      failure_ = std::move(failure);
      has_ended_ = true;
      changed_.notify_one();
    });
  } catch (const std::system_error& error) {
    throw ApiError(503, fmt::format("the server cannot start a thread: {}", error.what()));
  }
}

void Generation::run(ServedModel& model, Outcome& outcome, const std::stop_token& stop) {
  std::stop_source enough;
  const std::stop_callback pass_on(stop, [&] { enough.request_stop(); });
  bool fits = true;
  const auto on_update = [&](Update update) {
    fits = fits && publish(std::move(update));
    if (!fits) enough.request_stop();
  };
  const auto on_progress = [&](PromptProgress progress) {
    const std::lock_guard lock(mutex_);
    prompt_ = progress;
  };
  try {
    run_job(job_, model.engine(), model.sessions(), {on_update, on_progress}, outcome, enough.get_token());
  } catch (const Error&) {
    if (fits) throw;
  }
  if (!fits) refuse_for_memory();
}

bool Generation::publish(Update update) {
  // Logprobs are a hundred times their text, and must not crowd out the replies that have none.
  const std::uint64_t spare = update.logprobs.empty() ? 0 : memory_.quota().limit() / 8;
  if (!memory_.grow(update.memory_bytes(), spare)) return false;
  const std::lock_guard lock(mutex_);
  if (pending_.empty() || pending_.back().memory_bytes() >= 4 * kib || !pending_.back().can_precede(update)) {
    pending_.emplace_back();
  }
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

Generation::News Generation::next(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [&] { return !pending_.empty() || has_ended_; });
  if (failure_ && pending_.empty()) std::rethrow_exception(failure_);
  News news;
  if (!pending_.empty()) {
    news.update = std::move(pending_.front());
    pending_.pop_front();
  }
  news.prompt = prompt_;
  news.is_last = has_ended_ && !failure_ && pending_.empty();
  return news;
}

}  // namespace waste::server
