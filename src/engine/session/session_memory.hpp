#pragma once

#include <cstddef>
#include <functional>
#include <stop_token>

#include "engine/core.hpp"

namespace waste::engine {

/// A session's account with the pool, and the loan that its state grows into. Where sessions share the room for a long
/// context, another may take an idle one's: `forget` is then called, on that one's thread, and the state is emptied.
class SessionMemory {
 public:
  /// `core` and `state` must outlive it. Call close() before anything that `forget` touches is destroyed.
  SessionMemory(Core& core, model::State& state, std::function<void()> forget);

  /// Keeps the state from being taken. Everything below needs it, as does any use of the state.
  using Hold = MemoryPool::Borrower::Use;
  Hold hold() { return borrower_.use(); }
  void close() { borrower_.close(); }
  MemoryPool::Borrower& borrower() { return borrower_; }

  /// Lends the state room for `positions`, waiting for other sessions if need be. The state may be taken meanwhile.
  /// Steps make the cache give way themselves; before touching that memory otherwise, call Core::make_way().
  void cover(std::size_t positions, const std::stop_token& stop);
  bool try_cover(std::size_t positions);
  /// Gives back what the state holds past `positions`.
  void trim(std::size_t positions);
  /// How often the state has been taken.
  std::size_t losses() const { return losses_; }

 private:
  /// Loans grow by this many positions, so that the cache is not resized at every token.
  static constexpr std::size_t granule = 64;
  std::size_t rounded(std::size_t positions) const;

  Core& core_;
  model::State& state_;
  MemoryPool::Borrower borrower_;
  MemoryPool::Loan loan_;
  std::size_t covered_ = 0;
  std::size_t losses_ = 0;
};

}  // namespace waste::engine
