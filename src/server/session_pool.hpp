#pragma once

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
 public:
  SessionPool(const Engine& engine, std::size_t sessions);

  /// The use of one session, until it is destroyed.
  class Lease {
   public:
    /// Waits for a session, and takes the one that suits `prompt`. Throws ErrorCode::cancelled on a stop request.
    Lease(SessionPool& pool, std::span<const Token> prompt, const std::stop_token& stop);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    Session* operator->() { return &held_.front(); }

   private:
    SessionPool& pool_;
    std::list<Session> held_;
  };

  std::size_t running() const;
  std::size_t waiting() const;

 private:
  std::list<Session>::iterator best_for(std::span<const Token> prompt);

  std::size_t sessions_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<Session> idle_;  ///< least recently used first
  std::list<const Lease*> queue_;
};

}  // namespace waste::server
