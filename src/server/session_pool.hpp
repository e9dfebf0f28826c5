#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <list>
#include <mutex>
#include <span>
#include <stop_token>

#include "waste/engine.hpp"

namespace waste::server {

/// An engine's sessions, lent to requests in the order that they ask. Thread-safe.
class SessionPool {
  using Clock = std::chrono::steady_clock;
  struct Slot {
    Session session;
    Clock::time_point kept_until;  ///< for the retry of a request that was given up
  };

 public:
  SessionPool(const Engine& engine, std::size_t sessions);

  /// The use of one session, until it is destroyed.
  class Lease {
   public:
    /// Waits for a session, and takes the one that suits `prompt`, which must outlive the lease. Throws
    /// ErrorCode::cancelled on a stop request.
    Lease(SessionPool& pool, std::span<const Token> prompt, const std::stop_token& stop);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    Session* operator->() { return &held_.front().session; }
    /// Says that the prompt has been computed. A session that is stopped before then is kept for the request's retry.
    void prefilled();

   private:
    void await_abandoned_twin(std::unique_lock<std::mutex>& lock) const;

    SessionPool& pool_;
    std::span<const Token> prompt_;
    std::stop_token stop_;
    std::list<Slot> held_;
  };

  std::size_t running() const;
  std::size_t waiting() const;

 private:
  std::list<Slot>::iterator best_for(std::span<const Token> prompt);

  std::size_t sessions_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<Slot> idle_;  ///< least recently used first
  std::list<const Lease*> queue_;
  std::list<const Lease*> prefilling_;
};

}  // namespace waste::server
