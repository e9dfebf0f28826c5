#include "server/generation.hpp"

#include <utility>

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

Generation::Generation(SessionPool& pool, Job job)
    : job_(std::move(job)), worker_([this, &pool](const std::stop_token& stop) {
        try {
          run(pool, stop);
        } catch (...) {
          const std::lock_guard lock(mutex_);
          failure_ = std::current_exception();
          changed_.notify_one();
        }
      }) {}

void Generation::run(SessionPool& pool, const std::stop_token& stop) {
  std::stop_source enough;
  const std::stop_callback pass_on(stop, [&] { enough.request_stop(); });
  const auto on_piece = [&](const Piece& piece) {
    publish(job_.assembler.feed(piece.token, piece.logits));
    if (job_.assembler.stopped()) enough.request_stop();
  };

  Outcome outcome{.prompt_tokens = job_.positions};
  StopReason reason{};
  {  // The session is free again before the client can send its follow-up.
    SessionPool::Lease session(pool, job_.prompt.tokens, stop);
    outcome.cached_tokens = prefill_for_client(session, job_.prompt, stop);
    reason = session->generate(job_.options, on_piece, enough.get_token()).reason;
  }
  Update rest = job_.assembler.finish(reason, outcome);
  publish(std::move(rest), std::move(outcome));
}

void Generation::publish(Update update, std::optional<Outcome> outcome) {
  const std::lock_guard lock(mutex_);
  pending_.update.append(std::move(update));
  pending_.outcome = std::move(outcome);
  changed_.notify_one();
}

Generation::Progress Generation::next(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [&] { return !pending_.update.empty() || pending_.outcome || failure_; });
  if (failure_ && pending_.update.empty()) std::rethrow_exception(failure_);
  return std::exchange(pending_, {});
}

}  // namespace waste::server
