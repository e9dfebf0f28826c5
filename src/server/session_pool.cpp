#include "server/session_pool.hpp"

#include <algorithm>

#include "support/fail.hpp"

namespace waste::server {

SessionPool::SessionPool(const Engine& engine, std::size_t sessions) : sessions_(sessions) {
  while (idle_.size() < sessions) idle_.emplace_back(engine);
}

SessionPool::Lease::Lease(SessionPool& pool, std::span<const Token> prompt, const std::stop_token& stop) : pool_(pool) {
  std::unique_lock lock(pool.mutex_);
  const auto place = pool.queue_.insert(pool.queue_.end(), this);
  const bool served =
      pool.changed_.wait(lock, stop, [&] { return pool.queue_.front() == this && !pool.idle_.empty(); });
  pool.queue_.erase(place);
  pool.changed_.notify_all();
  if (!served) fail(ErrorCode::cancelled, "cancelled while waiting");
  held_.splice(held_.end(), pool.idle_, pool.best_for(prompt));
}

SessionPool::Lease::~Lease() {
  const std::lock_guard lock(pool_.mutex_);
  pool_.idle_.splice(pool_.idle_.end(), held_);
  pool_.changed_.notify_all();
}

/// The longest shared beginning wins, unless it is the lesser part of that session: then the session is another
/// conversation with the same system prompt, which a snapshot supplies as well, and the stalest session goes instead.
std::list<Session>::iterator SessionPool::best_for(std::span<const Token> prompt) {
  auto best = idle_.begin();
  std::size_t longest = 0;
  for (auto session = idle_.begin(); session != idle_.end(); ++session) {
    const auto& content = session->content().tokens;
    const std::size_t shared = std::ranges::mismatch(content, prompt).in1 - content.begin();
    if (shared > longest && (2 * shared >= content.size() || shared == prompt.size())) {
      longest = shared;
      best = session;
    }
  }
  return best;
}

std::size_t SessionPool::running() const {
  const std::lock_guard lock(mutex_);
  return sessions_ - idle_.size();
}

std::size_t SessionPool::waiting() const {
  const std::lock_guard lock(mutex_);
  return queue_.size();
}

}  // namespace waste::server
