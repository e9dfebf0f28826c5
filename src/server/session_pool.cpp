#include "server/session_pool.hpp"

#include <algorithm>

#include "support/fail.hpp"

namespace waste::server {

SessionPool::SessionPool(const Engine& engine, std::size_t sessions) : sessions_(sessions) {
  while (idle_.size() < sessions) idle_.push_back({Session(engine), {}});
}

SessionPool::Lease::Lease(SessionPool& pool, std::span<const Token> prompt, const std::stop_token& stop)
    : pool_(pool), prompt_(prompt), stop_(stop) {
  std::unique_lock lock(pool.mutex_);
  await_abandoned_twin(lock);
  const auto place = pool.queue_.insert(pool.queue_.end(), this);
  const bool served =
      pool.changed_.wait(lock, stop, [&] { return pool.queue_.front() == this && !pool.idle_.empty(); });
  pool.queue_.erase(place);
  pool.changed_.notify_all();
  if (!served) fail(ErrorCode::cancelled, "cancelled while waiting");
  pool.prefilling_.push_back(this);
  held_.splice(held_.end(), pool.idle_, pool.best_for(prompt));
}

/// A retry can arrive before the server has noticed that its first try was given up, or while that try ends its layer.
/// Any other session would start from nothing.
void SessionPool::Lease::await_abandoned_twin(std::unique_lock<std::mutex>& lock) const {
  constexpr std::chrono::milliseconds time_to_notice{250};
  const auto no_twin = [&](bool abandoned) {
    return std::ranges::none_of(pool_.prefilling_, [&](const Lease* other) {
      return other->stop_.stop_requested() == abandoned && std::ranges::equal(other->prompt_, prompt_);
    });
  };
  pool_.changed_.wait_for(lock, stop_, time_to_notice, [&] { return no_twin(false); });
  pool_.changed_.wait(lock, stop_, [&] { return no_twin(true); });
}

void SessionPool::Lease::prefilled() {
  const std::lock_guard lock(pool_.mutex_);
  if (pool_.prefilling_.remove(this) > 0) pool_.changed_.notify_all();
}

SessionPool::Lease::~Lease() {
  const std::lock_guard lock(pool_.mutex_);
  constexpr std::chrono::minutes time_to_retry{10};
  const bool given_up = pool_.prefilling_.remove(this) > 0 && stop_.stop_requested();
  held_.front().kept_until = given_up ? Clock::now() + time_to_retry : Clock::time_point();
  pool_.idle_.splice(pool_.idle_.end(), held_);
  pool_.changed_.notify_all();
}

/// The longest shared beginning wins, unless it is the lesser part of that session: then the session is another
/// conversation with the same system prompt, which a snapshot supplies as well, and the stalest session goes instead,
/// of those that no retry is expected for.
std::list<SessionPool::Slot>::iterator SessionPool::best_for(std::span<const Token> prompt) {
  auto best = std::ranges::min_element(
      idle_, {}, [now = Clock::now()](const Slot& slot) { return std::max(slot.kept_until, now); });
  std::size_t longest = 0;
  for (auto slot = idle_.begin(); slot != idle_.end(); ++slot) {
    const auto& content = slot->session.content().tokens;
    const std::size_t shared = std::ranges::mismatch(content, prompt).in1 - content.begin();
    if (shared > longest && (2 * shared >= content.size() || shared == prompt.size())) {
      longest = shared;
      best = slot;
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
