#include "server/generation.hpp"

#include <fmt/format.h>

#include <system_error>
#include <utility>

#include "support/sizes.hpp"

namespace waste::server {
namespace {

/// Damage inside an image's pixel data is found only now, and is the client's fault rather than the engine's.
std::size_t prefill_for_client(SessionPool::Lease& session, const Prompt& prompt, const std::stop_token& stop) {
  try {
    return session->prefill(prompt, {}, stop);
  } catch (const Error& error) {
    for (const Image& image : prompt.images) {
      if (std::string_view(error.what()).find(image.name) != std::string::npos)
        throw ApiError(400, error.what(), image.name);
    }
    throw;
  }
}

}  // namespace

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
  const auto on_piece = [&](const Piece& piece) {
    fits = fits && publish(job_.assembler.feed(piece.token, piece.logits));
    if (!fits || job_.assembler.stopped()) enough.request_stop();
  };

  Outcome outcome{.prompt_tokens = job_.positions};
  StopReason reason{};
  {  // The session is free again before the client can send its follow-up.
    SessionPool::Lease session(pool, job_.prompt.tokens, stop);
    outcome.cached_tokens = prefill_for_client(session, job_.prompt, stop);
    session.prefilled();
    reason = session->generate(job_.options, on_piece, enough.get_token()).reason;
  }
  if (!fits || !publish(job_.assembler.finish(reason, outcome))) refuse_for_memory();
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
